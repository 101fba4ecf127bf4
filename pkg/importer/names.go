package importer

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"ejd/pkg/job"
)

// maxNamePart leaves room in a file's name for a prefix, a number and a host.
const maxNamePart = 40

// names counts the uses of each name.
type names map[string]int

// unique joins the parts of a name, with a number between them if it is taken.
func (n names) unique(base, suffix string) string {
	first := joinName(base, suffix)
	name := first
	for n[name] > 0 {
		n[first]++
		name = joinName(base, strconv.Itoa(n[first]), suffix)
	}
	n[name]++
	return name
}

func joinName(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "-")
}

// slug keeps what a job's name may hold, with one dash for each stretch of the rest.
func slug(text string) string {
	return strings.TrimLeft(strings.Join(strings.FieldsFunc(text, job.NotInName), "-"), ".-")
}

func clip(text string) string {
	letters := []rune(text)
	return strings.TrimRight(string(letters[:min(len(letters), maxNamePart)]), ".-")
}

// nameOf names a shell command for the first program that does its work, and
// that program's subcommand: `cd /x && nice certbot renew -q` is certbot-renew.
func nameOf(script *syntax.File) string {
	name := ""
	syntax.Walk(script, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok {
			if name == "" {
				name = nameOfCall(call.Args)
			}
			return false
		}
		return name == ""
	})
	return name
}

// parseShell returns an empty script for one that does not parse.
func parseShell(script string) *syntax.File {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return &syntax.File{}
	}
	return file
}

func nameOfCall(args []*syntax.Word) string {
	wrapper := ""
	for i := 0; i < len(args); i++ {
		word := literal(args[i])
		base := path.Base(word)
		switch {
		case isInterpreter(wrapper) && (word == "--eval" || endsShortOptions(word, "ceErp")):
			return clip(slug(wrapper)) // a program's text follows, which may hold a secret
		case wrapper != "" && endsShortOptions(word, "c") && i+1 < len(args) && wrapper != "ionice":
			return nameOf(parseShell(literal(args[i+1])))
		case wrapper == "sudo" && word == "-u":
			i++
		case word == "" || word[0] == '-' || strings.Contains(word, "=") || strings.Trim(word, "0123456789.smhd") == "" && word != "sh":
			// An option, a variable or a wrapper's number.
		case wrapper == "flock" || wrapper == "su":
			wrapper = "sh" // that was the lock file, or the user
		case isPreparation(base):
			return ""
		case isWrapper(base):
			wrapper = base
		default:
			name := strings.TrimSuffix(base, path.Ext(base))
			if base == "run-parts" {
				return clip(slug(path.Base(literal(args[len(args)-1]))))
			}
			if i+1 < len(args) && takesSubcommand(base) && isSubcommand(args[i+1].Lit()) {
				name += "-" + args[i+1].Lit()
			}
			return clip(slug(name))
		}
	}
	return clip(slug(wrapper))
}

// literal is a word's text without its quotes and expansions.
func literal(word *syntax.Word) string {
	var text strings.Builder
	syntax.Walk(word, func(node syntax.Node) bool {
		switch part := node.(type) {
		case *syntax.Lit:
			text.WriteString(part.Value)
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.ParamExp, *syntax.CmdSubst, *syntax.ArithmExp:
			return false
		}
		return true
	})
	return text.String()
}

func isPreparation(program string) bool {
	return slices.Contains([]string{"cd", "test", "[", ".", "source", "sleep", "umask", "ulimit", "set", "command", "which", "mkdir"}, program)
}

func isWrapper(program string) bool {
	return isInterpreter(program) || slices.Contains([]string{
		"nice", "ionice", "flock", "timeout", "env", "sudo", "su", "nohup", "setsid", "exec", "time", "chronic", "cronic", "run-one",
		"sh", "bash", "dash", "zsh", "ksh", "java", "bundle",
	}, strings.TrimRight(program, "0123456789."))
}

func isInterpreter(program string) bool {
	return slices.Contains([]string{"python", "php", "perl", "ruby", "node"}, strings.TrimRight(program, "0123456789."))
}

// endsShortOptions says whether word is options such as -lc, of which the last is one of the letters.
func endsShortOptions(word, letters string) bool {
	return len(word) > 1 && len(word) <= 5 && word[0] == '-' && word[1] != '-' && strings.Contains(letters, word[len(word)-1:])
}

func takesSubcommand(program string) bool { return program != "echo" && program != "printf" }

// isSubcommand is strict, since a name is public and an argument may be a secret.
func isSubcommand(word string) bool {
	return word != "" && word[0] != '-' && len(word) <= 20 && strings.Trim(word, "abcdefghijklmnopqrstuvwxyz_:-") == ""
}
