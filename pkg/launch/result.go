package launch

import (
	"ejd/pkg/exec"
	"ejd/pkg/shard"
)

// Result says how an attempt ended. It is empty for one that never started.
func Result(e *exec.Ending) shard.Result {
	switch e.How {
	case exec.Exited:
		if e.ExitCode != 0 {
			return shard.Failed
		}
		return shard.OK
	case exec.TimedOut:
		return shard.TimedOut
	case exec.Stopped:
		return shard.Stopped
	case exec.Killed:
		return shard.Lost
	default:
		return ""
	}
}
