#compdef weft trace
# The program itself gives the candidates.

local program=${words[1]}
local -a candidates

[[ ${program:t} != trace ]] || program=${program%trace}weft
candidates=(${(f)"$($program help --complete -- "${(@)words[1,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})
compadd -a candidates || _default
