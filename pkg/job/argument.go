package job

import (
	"errors"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Forwarding gives the script with "$1" added to its last command, unless it places
// the argument itself. That is how json_argument reaches a shell command.
func (c *Command) Forwarding() (string, error) {
	script := c.Script
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		// The parser's own message may quote the command.
		return "", errors.New("needs a command that is valid shell text; correct it, or write it as a list")
	}
	if usesArgument(file) {
		return script, nil
	}
	var last syntax.Command
	if n := len(file.Stmts); n > 0 {
		last = file.Stmts[n-1].Cmd
	}
	for {
		switch command := last.(type) {
		case *syntax.BinaryCmd:
			last = command.Y.Cmd
			continue
		case *syntax.CallExpr:
			if len(command.Args) > 0 {
				end := command.End().Offset()
				return script[:end] + ` "$1"` + script[end:], nil
			}
		}
		return "", errors.New(`needs a command that ends in a program to give it to; or write "$1" where it belongs`)
	}
}

func usesArgument(file *syntax.File) (uses bool) {
	syntax.Walk(file, func(node syntax.Node) bool {
		if p, ok := node.(*syntax.ParamExp); ok && p.Param != nil {
			uses = uses || p.Param.Value == "1" || p.Param.Value == "@" || p.Param.Value == "*"
		}
		_, function := node.(*syntax.FuncDecl) // it has arguments of its own
		return !uses && !function
	})
	return uses
}
