package job

import (
	"strings"
	"time"

	"ejd/pkg/schedule"
)

func checkSchedule(j *Job, v value) {
	if j.Spec.Schedule != "" {
		// No zone makes an expression valid or invalid.
		if _, err := schedule.Parse(j.Spec.Schedule, time.UTC); err != nil {
			v.p.fail(v.node, "%v", err)
		}
	}
}

// checkCombinations refuses keys that are sound alone, but cannot work together.
func checkCombinations(j *Job, given map[string]value) {
	refuse := func(when bool, key string, message ...string) {
		if v := given[key]; when {
			v.p.fail(v.key, "%s %s", key, strings.Join(message, " "))
		}
	}
	spec, request := &j.Spec, j.HTTP != nil
	refuse(request && j.Command != nil, "http", "is in place of command; remove one of them")
	refuse(request && j.Stream, "stream", "cannot work with http, which has no exit code to end it; use a command")
	refuse(request && j.JSONArgument, "json_argument", "cannot work with http, whose context goes in headers; remove it")
	refuse(len(spec.Needs) > 0 && spec.Schedule != "", "needs", "is in place of schedule: the job runs for the slots of those it needs; remove one of them")
	refuse(spec.Failover && spec.Continue, "failover", "cannot work with on_disconnect: continue, under which no other host may take the shard; remove one of them")
	if j.JSONArgument && j.Command != nil && len(j.Command.Argv) == 0 {
		if _, err := j.Command.Forwarding(); err != nil {
			refuse(true, "json_argument", err.Error())
		}
	}
	if !spec.Shape.EveryHost {
		return
	}
	const why = "cannot work with shards: every_host, where each host runs by itself; remove one of them"
	refuse(j.Before != nil, "before", why)
	refuse(j.After != nil, "after", why)
	refuse(spec.Lock != "", "lock", why)
	refuse(len(spec.Needs) > 0, "needs", why)
	refuse(spec.MaxParallel > 0, "max_parallel", why)
	refuse(spec.Failover, "failover", why)
	refuse(!spec.Continue && !given["on_disconnect"].absent(), "on_disconnect", "is always continue with shards: every_host; remove it")
}
