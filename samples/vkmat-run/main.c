/* vkmat-run: vkmat from the command line. */
#include "arguments.h"
#include "command.h"
#include "files/system.h"
#include "report.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <vkmat/target.h>

static const tool_command *const commands[] = {
    &probe_command,  &gemm_command,    &attention_command, &op_command,
    &shader_command, &inspect_command, &tune_command,
};

static void print_help(FILE *file)
{
    fputs("usage: vkmat-run COMMAND [operands] [options]\n"
          "       vkmat-run --help | --version\n\n"
          "Matrix math on any Vulkan device, checked against the CPU.\n\nCommands:\n",
          file);
    for (size_t i = 0; i < COUNT(commands); i++)
        fprintf(file, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\nAn operand is a .npy file, FILE:NAME in a .npz, .safetensors or .gguf file, a\n"
          "Matrix Market file, a text table, or random:SHAPE[:TYPE]. @FILE stands for the\n"
          "arguments in FILE.\n\nTypes:",
          file);
    for (int type = 1; vkmat_type_name((vkmat_type)type); type++)
        fprintf(file, " %s", vkmat_type_name((vkmat_type)type));
    fputs("\nProfiles for --device emu:PROFILE:\n ", file);
    for (uint32_t i = 0; vkmat_target_builtin(i); i++)
        fprintf(file, " %s", vkmat_target_builtin(i));
    fputs("\n\nExit codes: 0 success, 1 the check failed, 2 bad usage or input, 3 not supported\n"
          "by this device or version, 4 the device or the system failed.\n\n"
          "Try: vkmat-run gemm random:512x256 random:256x384 --check\n"
          "'vkmat-run COMMAND --help' lists a command's options.\n",
          file);
}

static outcome find_command(const char *name, const tool_command **found)
{
    for (size_t i = 0; i < COUNT(commands); i++) {
        if (strcmp(name, commands[i]->name) == 0) {
            *found = commands[i];
            return SUCCESS;
        }
    }
    return bad_input("'%s' is not a command%s; see 'vkmat-run --help'", name,
                     name[0] == '-' ? ", and the command comes first" : "");
}

static outcome run_command(tool_session *session, int argc, char **argv)
{
    const tool_command *command = NULL;
    TRY(find_command(argv[0], &command));
    void *settings = session_allocate(session, command->settings_size);
    if (!settings)
        return SYSTEM_FAILED;
    TRY(parse_command_line(command, argc, argv, session, settings));
    if (session->options.help) {
        session->options.json = false;
        print_command_help(command);
        return SUCCESS;
    }
    if (session->options.max_bytes)
        array_set_limit(session->options.max_bytes);
    return command->run(session, settings);
}

/* Known before parsing, so that a usage error is JSON too. */
static void notice_json(tool_session *session, int argc, char **argv)
{
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
        session->options.json |= strcmp(argv[i], "--json") == 0;
}

static outcome run(tool_session *session, int argc, char **argv)
{
    TRY(system_start(&argc, &argv));
    outcome expanded = expand_arguments(session, &argc, &argv);
    if (expanded != SUCCESS) {
        notice_json(session, argc, argv);
        return expanded;
    }
    if (argc < 2) {
        print_help(stderr);
        return bad_input("a command is missing");
    }
    const tool_command *command = NULL;
    if (strcmp(argv[1], "--version") == 0) {
        printf("vkmat-run %s\n", vkmat_version());
    } else if (strcmp(argv[1], "help") == 0 && argc > 2) {
        TRY(find_command(argv[2], &command));
        print_command_help(command);
    } else if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
        print_help(stdout);
    } else {
        notice_json(session, argc, argv);
        return run_command(session, argc - 1, argv + 1);
    }
    return SUCCESS;
}

static outcome print_json(tool_session *session, outcome result)
{
    if (result != SUCCESS)
        report_json(
            session, "error",
            json_pack("{s:i, s:o}", "code", result, "message", json_text(failure_message())));
    if (session->result_incomplete) {
        puts("{\"error\": {\"code\": 4, \"message\": \"out of memory\"}}");
        return out_of_memory();
    }
    if (json_dumpf(session->result, stdout, JSON_INDENT(2)) && !ferror(stdout))
        return out_of_memory();
    putchar('\n');
    return result;
}

int main(int argc, char **argv)
{
    tool_session session = {.result = json_object(), .label_width = LABEL_WIDTH};
    outcome result = session.result ? run(&session, argc, argv) : out_of_memory();
    clear_progress();
    if (session.options.json)
        result = print_json(&session, result);
    if ((fflush(stdout) || ferror(stdout)) && result == SUCCESS)
        result = fail(SYSTEM_FAILED, "cannot write to stdout: %s", strerror(errno));
    if (result != SUCCESS)
        notice("%s", failure_message());
    session_end(&session);
    return (int)result;
}
