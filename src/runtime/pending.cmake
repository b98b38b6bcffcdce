file(GLOB interpreter CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/../interp/*.c)
if(NOT interpreter)
  file(CONFIGURE OUTPUT ${VKMAT_GENERATED_DIR}/pending.c CONTENT [[
#include "base/status.h"
#include "interp/interp.h"
vkmat_status vm_program_create(const vkmat_module *m, const vkmat_target *t, uint32_t s, vm_program **p)
{ (void)m, (void)t, (void)s, (void)p; return vm_unsupported("this build has no interpreter"); }
void vm_program_destroy(vm_program *p) { (void)p; }
vkmat_status vm_program_run(const vm_program *p, const vm_launch *l)
{ (void)p, (void)l; return vm_unsupported("this build has no interpreter"); }
]])
  list(APPEND sources ${VKMAT_GENERATED_DIR}/pending.c)
endif()
