#compdef hindstat
# zsh completion for hindstat. The program itself gives the candidates.

local line text help
local -a answer finished unfinished

line="${(j: :)words[1,CURRENT-1]} $QIPREFIX$PREFIX"
answer=("${(@f)$(${~words[1]} --complete "$line" 2>/dev/null)}")

if [[ $answer[1] == paths ]]; then
    compset -P 1 '--[^=]#='
    _files
    return
fi

for line in "${(@)answer[2,-1]}"; do
    text=${line%%$'\t'*}
    help=${line#*$'\t'}
    if [[ $text == *[=/] ]]; then
        unfinished+=("$text")
    else
        finished+=("${${text//\\/\\\\}//:/\\:}${help:+:$help}")
    fi
done

local -i found=1
_describe -t words 'word' finished && found=0
compadd -S '' -a unfinished && found=0
return found
