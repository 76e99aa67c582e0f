# bash completion for hindstat. The program itself gives the candidates, already quoted.
# shellcheck shell=bash

_hindstat() {
    local answer program=${1/#\~\//$HOME/}
    mapfile -t answer < <("$program" --complete "${COMP_LINE:0:COMP_POINT}" "$2" 2>/dev/null)
    COMPREPLY=("${answer[@]:1}")
    if [[ ${answer[0]-} == paths ]]; then
        COMPREPLY=()
        compopt -o default
    elif [[ ${#COMPREPLY[@]} == 1 && ${COMPREPLY[0]} != *' ' ]]; then
        compopt -o nospace
    fi
    COMPREPLY=("${COMPREPLY[@]% }")
}

complete -F _hindstat hindstat
