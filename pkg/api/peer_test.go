package api

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"ejd/internal/rig"
	"ejd/internal/zktest"
	"ejd/pkg/cluster"
	"ejd/pkg/history"
	"ejd/pkg/secret"
)

func TestPeers(t *testing.T) {
	t.Parallel()
	servers := []string{zktest.Start(t).Addr}
	start := func(t *testing.T, o rig.Options, yaml string) (*rig.Cluster, []*rig.Agent) {
		o.ZooKeeper = servers
		c := rig.New(t, o)
		c.WriteJob("work", "shards: 2\nstrategy: average\n"+yaml)
		agents := c.StartAgents(2)
		agents[0].WaitStatus("a shard on each agent", func(s rig.Status) bool { return strings.Join(s.Job("work").Owners(), " ") == "a01 a02" })
		return c, agents
	}

	t.Run("only holders of the secret are answered", func(t *testing.T) {
		t.Parallel()
		_, agents := start(t, rig.Options{}, "command: 'true'")
		var status cluster.Status
		rig.Check(t, json.Unmarshal([]byte(agents[0].Run("status", "--json")), &status))
		stranger, err := mutualTLS(secret.New())
		rig.Check(t, err)
		trusting := stranger.Clone()
		trusting.InsecureSkipVerify = true
		for want, config := range map[string]*tls.Config{"does not hold this cluster's secret": stranger, status.Agents[0].Peer: trusting} {
			p := newPeers(func(context.Context) (*tls.Config, error) { return config, nil })
			if _, err := p.at(status.Agents[0].Peer).Report(t.Context(), cluster.ReportQuery{}); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %s", err, want)
			}
		}
	})

	t.Run("a frozen agent is named, leader or not", func(t *testing.T) {
		t.Parallel()
		c, agents := start(t, rig.Options{SessionTimeout: time.Minute}, "command: 'true'")
		agents[0].Run("trigger", "work", "--wait")
		frozen := c.Agent(agents[0].Status().Leader)
		other := agents[0]
		if other == frozen {
			other = agents[1]
		}
		other.Status() // leaves a connection open
		frozen.Signal(syscall.SIGSTOP)
		defer frozen.Signal(syscall.SIGCONT)
		if status := other.Status(); !status.HasProblem(frozen.Name, "out of reach") || len(status.Job("work").Shards) != 2 {
			t.Errorf("status is %+v", status)
		}
		if got := other.Try("history"); got.Code != 0 || strings.Count(got.Stdout, " ok ") != 1 || !strings.Contains(got.Stderr, "runs on "+frozen.Name) {
			t.Errorf("history gave %+v", got)
		}
		// On the frozen agent's own host the command goes to ZooKeeper itself.
		if status := frozen.Status(); !status.HasProblem(frozen.Name, "out of reach") {
			t.Errorf("status on its own host is %+v", status)
		}
	})

	t.Run("an agent that is cut off tells what it knows", func(t *testing.T) {
		t.Parallel()
		c, agents := start(t, rig.Options{Proxied: true}, "command: echo on $EJD_AGENT")
		c.WriteJob("elsewhere", "hosts: {name: a01}\ncommand: 'true'")
		agents[0].Run("reload")
		agents[1].Run("reload")
		agents[1].Run("trigger", "elsewhere", "--wait")
		agents[1].Run("trigger", "work", "--wait")
		agents[1].Partition()
		if got := agents[1].Try("status", "--check"); got.Code != 1 || !strings.Contains(got.Stdout, "only what this agent knows") || !strings.Contains(got.Stdout, "\nwork ") {
			t.Errorf("status gave %+v", got)
		}
		if got := agents[1].Try("status"); strings.Contains(got.Stdout, "not run yet") {
			t.Errorf("status denies a run that it cannot know of: %+v", got)
		}
		if got := agents[1].Try("logs", "work"); !strings.Contains(got.Stdout, "on a01\n") || !strings.Contains(got.Stdout, "on a02\n") {
			t.Errorf("logs gave %+v", got)
		}
	})

	t.Run("the verdict follows a failover", func(t *testing.T) {
		t.Parallel()
		c, agents := start(t, rig.Options{}, "failover: true\ncommand: [$PROBE, -until, go]")
		waiting := agents[0].Command("trigger", "work", "--wait")
		var out strings.Builder
		waiting.Stdout, waiting.Stderr = &out, &out
		rig.Check(t, waiting.Start())
		c.WaitAttempts("work", 2)
		agents[1].Kill()
		c.WaitAttempts("work", 3)
		c.Write("go", "")
		if err := waiting.Wait(); err != nil || !strings.Contains(out.String(), "2 of 2 shards ok") {
			t.Errorf("%v: %s", err, &out)
		}
	})

	t.Run("an attempt that was taken for lost and ended ok is not failed", func(t *testing.T) {
		t.Parallel()
		c, agents := start(t, rig.Options{Proxied: true, SessionTimeout: 4 * time.Second}, "command: [$PROBE, -until, go]")
		count := func(result string, n int) func([]history.Entry) bool {
			return func(entries []history.Entry) bool {
				return len(slices.DeleteFunc(entries, func(e history.Entry) bool { return e.Result != result })) == n
			}
		}
		agents[0].Run("trigger", "work")
		c.WaitAttempts("work", 2)
		agents[1].Partition()
		agents[0].WaitHistory("work", "the lost attempt", count("lost", 1))
		agents[1].Heal()
		c.Write("go", "")
		agents[0].WaitHistory("work", "both ok", count("ok", 2))
		rig.Wait(t, "no failed attempt", func() bool { return agents[0].Run("history", "--failed", "--json") == "[]\n" })
	})

	t.Run("only forget frees the claim of a lost host", func(t *testing.T) {
		t.Parallel()
		c, agents := start(t, rig.Options{SessionTimeout: 4 * time.Second}, "on_disconnect: continue\ncommand: [$PROBE, -until, go]")
		agents[0].Run("trigger", "work")
		c.WaitAttempts("work", 2)
		agents[1].Vanish()
		agents[0].WaitStatus("the held claim", func(s rig.Status) bool { return s.HasProblem("held by a02", "ejd forget a02") })
		if got := agents[0].Try("stop", "work"); got.Code != 1 || !strings.Contains(got.Stderr, "a02 is offline") {
			t.Errorf("stop gave %+v", got)
		}
		if got := agents[0].Try("drain", "a02", "--wait"); got.Code != 1 || !strings.Contains(got.Stderr, "may still be running it") {
			t.Errorf("drain gave %+v", got)
		}
		agents[0].Run("forget", "a02")
		c.Write("go", "")
		agents[0].Run("trigger", "work", "--wait")
		agents[0].WaitStatus("no problem", func(s rig.Status) bool { return len(s.Problems) == 0 })
	})
}
