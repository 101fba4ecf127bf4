package launch

import (
	"encoding/json"
	"fmt"
	"strings"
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
		script, err := a.Job.Command.Forwarding()
		if err != nil {
			return nil, fmt.Errorf("json_argument %w", err)
		}
		argv = []string{argv[0], "-c", script, argv[0]}
	}
	context, err := shardingContext(a)
	return append(argv, context), err
}
