" The server's semantic tokens refine this: they tell units, inputs and functions apart.
if exists("b:current_syntax")
  finish
endif

syntax keyword aporiaKeyword model input state output let advance loop watch require check in wrt and or not if then else
syntax match aporiaKeyword "^\s*\zs\%(fn\|assume\|precision\|use\|unit\|return\)\>"
syntax match aporiaKeyword "\<for\ze\s\+\k\+\s\+in\>"
syntax match aporiaKeyword "\%(\<loop\>.*\)\@<=\<as\ze\s\+\k"
syntax keyword aporiaBoolean true false
syntax match aporiaNumber "\%(\<\d[0-9_]*\%(\.\.\@![0-9_]*\)\?\|\.\@<!\.\d[0-9_]*\)\%([eE][+-]\?\d\+\)\?"
syntax region aporiaString start=+"+ skip=+\\.+ end=+"\|$+
syntax match aporiaComment "\%(#\|//\).*$" contains=@Spell
syntax region aporiaBlockComment start="/\*" end="\*/" contains=aporiaBlockComment,@Spell

highlight default link aporiaKeyword Keyword
highlight default link aporiaBoolean Boolean
highlight default link aporiaNumber Number
highlight default link aporiaString String
highlight default link aporiaComment Comment
highlight default link aporiaBlockComment Comment

let b:current_syntax = "aporia"
