package launch

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// shardingContext returns the JSON that ElasticJob gives its script and HTTP
// jobs. Field order and escapes are Gson's, since scripts pick it apart with sed.
func shardingContext(a Attempt) (string, error) {
	kind := "READY"
	if a.Cause == "failover" {
		kind = "FAILOVER"
	}
	data, err := json.Marshal(struct {
		JobName           string `json:"jobName"`
		TaskID            string `json:"taskId"`
		Total             int    `json:"shardingTotalCount"`
		JobParameter      string `json:"jobParameter"`
		Item              int    `json:"shardingItem"`
		ShardingParameter string `json:"shardingParameter,omitempty"`
	}{
		a.Job.Name,
		fmt.Sprintf("%s@-@%d@-@%s@-@%s@-@%d", a.Job.Name, a.Shard, kind, a.RunID, a.Number),
		a.Total, a.parameter(), a.Shard, a.shardParameter(),
	})
	return strings.ReplaceAll(strings.ReplaceAll(string(data), "=", `\u003d`), "'", `\u0027`), err
}

// argumentsWithJSON ends the job's command with the sharding context. A shell
// gets it as $1, so that no part of it is ever read as shell text.
func argumentsWithJSON(a Attempt) ([]string, error) {
	argv, err := arguments(a.Job, a.Job.Command)
	if err != nil {
		return nil, err
	}
	if len(a.Job.Command.Argv) == 0 {
		script, err := forwardArgument(a.Job.Command.Script)
		if err != nil {
			return nil, err
		}
		argv = []string{argv[0], "-c", script, argv[0]}
	}
	context, err := shardingContext(a)
	return append(argv, context), err
}

// forwardArgument adds "$1" to the script's last command, unless the script
// places the argument itself.
func forwardArgument(script string) (string, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		// The parser's own message may quote the command.
		return "", errors.New("json_argument: the command is not valid shell text; correct it, or write it as a list")
	}
	if usesArgument(file) {
		return script, nil
	}
	var last syntax.Command
	if n := len(file.Stmts); n > 0 {
		last = file.Stmts[n-1].Cmd
	}
	for {
		switch c := last.(type) {
		case *syntax.BinaryCmd:
			last = c.Y.Cmd
			continue
		case *syntax.CallExpr:
			if len(c.Args) > 0 {
				end := c.End().Offset()
				return script[:end] + ` "$1"` + script[end:], nil
			}
		}
		return "", errors.New(`json_argument: the command does not end in a program to give it to; write "$1" where it belongs`)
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
