SOURCE ?= ../../../../samples/first.c
RUN_PATH = -Wl,-rpath,$(shell pkg-config --variable=libdir vkmat)

all: shared static

shared: $(SOURCE)
	$(CC) -std=c11 -Wall -Wextra -Werror $< $(shell pkg-config --cflags --libs vkmat) $(RUN_PATH) -o $@

static: $(SOURCE)
	$(CC) $< $(subst -lvkmat,-l:libvkmat.a,$(shell pkg-config --static --cflags --libs vkmat)) $(LDFLAGS) -o $@
