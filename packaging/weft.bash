# shellcheck shell=bash
# Completion for weft and trace. The program itself gives the candidates.

_weft() {
	local line=${COMP_LINE:0:COMP_POINT} words program=$1 word kept
	read -ra words <<<"$line"
	[[ $line != *[[:space:]] ]] || words+=('')
	[[ ${program##*/} != trace ]] || program=${program%trace}weft
	words=("${words[@]//[\'\"]/}")
	mapfile -t COMPREPLY < <("$program" help --complete -- "${words[@]}" 2>/dev/null)

	# bash replaces only what follows the last colon.
	word=${words[-1]}
	kept=${word%"$2"}
	COMPREPLY=("${COMPREPLY[@]#"$kept"}")
}

complete -o default -o bashdefault -F _weft weft trace
