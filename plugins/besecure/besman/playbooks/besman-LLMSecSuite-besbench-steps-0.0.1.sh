#!/bin/bash
# Runs the suite. The playbook sources this file, and its status is that of besbench.

function __besbench_steps {
    local arguments=(--suite "${BESMAN_BESBENCH_SUITE:-security}") pair variable
    for pair in judge:JUDGE limit:LIMIT profile:PROFILE config:CONFIG; do
        variable=BESMAN_BESBENCH_${pair#*:}
        [[ ${!variable:-none} == none ]] || arguments+=("--${pair%:*}" "${!variable}")
    done
    "$__besbench_program" run --model "$__besbench_model" --out "$__besbench_run" "${arguments[@]}"
}

__besbench_steps
