package volume

import "regexp"

var word = regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`)

// SplitCommand finds a command's words as K8up does, which is not as a shell does: a quote counts only at the
// start of a word, and a backslash never. It finds none if a quote is left open.
func SplitCommand(command string) []string {
	words := word.FindAllString(command, -1)
	for i, each := range words {
		if quote := each[0]; quote == '\'' || quote == '"' {
			if len(each) < 2 || each[len(each)-1] != quote {
				return nil
			}
			words[i] = each[1 : len(each)-1]
		}
	}
	return words
}
