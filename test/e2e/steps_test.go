package e2e_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"ejd/internal/rig"
	"ejd/internal/rig/promises"
	"ejd/pkg/history"
)

const steps = "before: [$PROBE, -step, before, -for, 100ms]\nafter: [$PROBE, -step, after]\n"

func TestTheWordCountIsRightThoughAnAgentIsKilledInMidRun(t *testing.T) {
	c := onZooKeeper(t, rig.Options{})
	sample := read(t, filepath.Join(rig.Root(t), "configs", "examples", "wordcount", "wordcount.yaml"))
	// The sample's shards sleep to give a person time. Here they wait for the test.
	contains(t, sample, "sleep 3")
	c.WriteJob("wordcount", strings.NewReplacer("/tmp/ejd-wordcount", "$DIR/work", "sleep 3", "$PROBE -until go").Replace(sample))
	agents := c.StartAgents(3)
	agents[0].WaitOwners("wordcount", 3)
	agents[0].Run("trigger", "wordcount")
	victim := c.Agent(c.WaitAttempts("wordcount", 8)[0].Agent)
	cutOff := len(c.Attempts().On(victim.Name))
	victim.Kill()
	c.WaitAttempts("wordcount", 8+cutOff)
	c.Write("go", "")

	survivor := other(c, victim.Name)
	waitStory(t, survivor, "wordcount-report", "1 upstream ok")
	contains(t, survivor.Run("logs", "wordcount-report"), "720000")
	c.Verify(failsOver("wordcount"))
}

func TestAfterRunsOnceAndLearnsHowEachShardEnded(t *testing.T) {
	c := onZooKeeper(t, rig.Options{})
	c.WriteJob("work", steps+"shards: [a, b, c]\ncommand: [$PROBE, -for, 100ms, -output, 'from ${EJD_SHARD_PARAM}', -exit, '7', -shard, '1']")
	a := c.StartAgents(3)[0]
	a.WaitOwners("work", 3)
	equal(t, "trigger's exit code", a.Try("trigger", "work", "--wait").Code, 1)

	attempts := c.Attempts()
	if len(attempts) != 5 || attempts[0].Step != "before" || attempts[4].Step != "after" {
		t.Fatalf("attempts: %v", attempts)
	}
	var results []struct {
		Index          int
		Result, Output string
		ExitCode       int `json:"exit_code"`
	}
	rig.Check(t, json.Unmarshal([]byte(attempts[4].Results), &results))
	equal(t, "EJD_RESULTS", fmt.Sprint(results), "[{0 ok from a 0} {1 failed from b 7} {2 ok from c 0}]")
	equal(t, "EJD_FAILED_SHARDS", attempts[4].Env["EJD_FAILED_SHARDS"], "1")
	c.Verify(promises.Jobs{"work": {After: true}})
}

func TestNothingFollowsAFailedBefore(t *testing.T) {
	c, a := onOneHost(t, rig.Options{}, map[string]string{
		"work": "shards: 2\nbefore: [$PROBE, -step, before, -exit, '1']\ncommand: [$PROBE]\nafter: [$PROBE, -step, after]",
	})
	for range 2 {
		equal(t, "trigger's exit code", a.Try("trigger", "work", "--wait").Code, 1)
	}
	equal(t, "attempts, and those of before", fmt.Sprint(len(c.Attempts()), len(c.Attempts().Step("before"))), "2 2")
}

func TestJobsFollowWhatTheyNeedSlotBySlot(t *testing.T) {
	c := onZooKeeper(t, rig.Options{})
	const work = "shards: 2\nmisfire: all\ncommand: [$PROBE, -for, 50ms]\n"
	rules := promises.Jobs{}
	for name, needs := range map[string][]string{"export": nil, "left": {"export"}, "right": {"export"}, "join": {"left", "right"}} {
		when := "schedule: '@every 1s'"
		if needs != nil {
			when = "needs: [" + strings.Join(needs, ", ") + "]"
		}
		c.WriteJob(name, work+when)
		rules[name] = promises.Rules{Every: time.Second, Needs: needs}
	}
	c.StartAgents(2)
	for _, a := range waitSlots(t, c, "join", 3) {
		equal(t, a.String(), a.Cause, "upstream")
	}
	c.Verify(rules)
}

func TestRetryOfAFailedJobCarriesOnDownTheChain(t *testing.T) {
	c, a := onOneHost(t, rig.Options{}, map[string]string{
		"export": "shards: 2\ncommand: [$PROBE, -exit, '1', -shard, '1', -attempts, '1']",
		"load":   "needs: [export]\ncommand: [$PROBE]",
		"report": "needs: [load]\ncommand: [$PROBE]",
	})
	equal(t, "trigger's exit code", a.Try("trigger", "export", "--wait").Code, 1)
	entry := a.WaitEntries("load", 1)[0]
	equal(t, "load's result", entry.Result, "missed")
	contains(t, entry.Reason, "export")

	a.Run("retry", "export", "--wait")
	equal(t, "the report's slot", c.WaitAttempts("report", 1)[0].Slot.Unix(), c.Attempts()[0].Slot.Unix())
	equal(t, "attempts in all", len(c.Attempts()), 5)
}

func TestJobsThatShareALockTakeTurns(t *testing.T) {
	c := onZooKeeper(t, rig.Options{})
	rules := promises.Jobs{}
	for _, name := range []string{"one", "two", "three"} {
		c.WriteJob(name, "schedule: '@every 1s'\nshards: 2\nlock: disk\ncommand: [$PROBE, -for, 400ms]")
		rules[name] = promises.Rules{Every: time.Second, Lock: "disk"}
	}
	c.StartAgents(3)
	// They want more time than there is, and still each gets its turn.
	for name := range rules {
		c.WaitAttempts(name, 6)
	}
	c.Verify(rules)
}

func TestALockDoesNotOutliveItsHolder(t *testing.T) {
	c := onZooKeeper(t, rig.Options{})
	c.WriteJob("holder", "lock: disk\n"+held)
	c.WriteJob("waiter", "lock: disk\ncommand: [$PROBE]")
	holder := begin(t, c, c.StartAgents(2)[0], "holder", 2)
	survivor := other(c, holder.Agent)
	survivor.Run("trigger", "waiter")
	survivor.WaitJob("waiter", "it to wait", func(j rig.JobStatus) bool {
		return strings.Contains(j.Why, "lock disk") && j.Shards[0].State == "waiting"
	})
	c.Agent(holder.Agent).Kill()
	waitStory(t, survivor, "waiter", "1 trigger ok")
	c.Verify(promises.Jobs{"holder": {Lock: "disk"}, "waiter": {Lock: "disk"}})
}

func TestMaxParallelHoldsAcrossTheCluster(t *testing.T) {
	c := onZooKeeper(t, rig.Options{})
	c.WriteJob("work", "shards: 9\nmax_parallel: 2\ncommand: [$PROBE, -until, go, -for, 100ms]")
	a := c.StartAgents(3)[0]
	a.WaitOwners("work", 3)
	a.Run("trigger", "work")
	c.WaitAttempts("work", 2)
	c.Write("go", "")
	a.WaitEntries("work", 9)
	c.Verify(promises.Jobs{"work": {MaxParallel: 2}})
}

func TestMaxRunningMakesTheRestWait(t *testing.T) {
	c, a := onOneHost(t, rig.Options{Config: "max_running: 2"}, map[string]string{"work": "shards: 6\ncommand: [$PROBE, -for, 100ms]"})
	a.Run("trigger", "work", "--wait")
	equal(t, "attempts", len(c.Attempts()), 6)
	c.Verify(promises.Jobs{"work": {MaxParallel: 2}})
}

func TestRetriesWaitLongerEachTimeAndSurviveARestart(t *testing.T) {
	c, a := onOneHost(t, rig.Options{}, map[string]string{"work": "retries: 2\nretry_delay: 1s\ncommand: [$PROBE, -exit, '1']"})
	a.Run("trigger", "work")
	a.WaitEntries("work", 1)
	a.Stop()
	a.Start()
	waitStory(t, a, "work", "1 trigger failed, 2 retry failed, 3 retry failed")
	attempts := c.Attempts()
	for i, delay := range []time.Duration{time.Second, 2 * time.Second} {
		// The registry keeps times to the millisecond.
		equal(t, fmt.Sprint("it waited ", delay), attempts[i+1].Started.Sub(attempts[i].Ended) > delay-time.Millisecond, true)
	}
	c.Verify(promises.Jobs{"work": {Retries: 2}})
}

func TestAStreamRunsUntilNothingIsLeftOrItIsDisabled(t *testing.T) {
	c, a := onOneHost(t, rig.Options{}, map[string]string{
		"finite":  "stream: true\ncommand: $PROBE; echo >>$DIR/batches; [ $(wc -l <$DIR/batches) -lt 4 ] || exit 75",
		"endless": "stream: true\ncommand: [$PROBE, -for, 50ms]",
	})
	a.Run("trigger", "finite", "--wait")
	equal(t, "batches", len(c.Attempts().Of("finite")), 4)

	a.Run("trigger", "endless")
	c.WaitAttempts("endless", 3)
	a.Run("disable", "endless")
	a.WaitStatus("the stream to yield", func(s rig.Status) bool {
		return s.Job("endless").Shards[0].State == "disabled" && s.Agent(a.Name).Running == 0
	})
	a.Stop()
	c.Verify(promises.Jobs{"finite": {Stream: true}, "endless": {Stream: true}})
}

func TestAnHTTPJobSendsEachShardsContext(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var context struct{ ShardingItem, ShardingTotalCount int }
		body, err := io.ReadAll(r.Body)
		if err != nil || json.Unmarshal([]byte(r.Header.Get("shardingContext")), &context) != nil || context.ShardingItem == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprintf(w, "%s %s %s %v", r.Method, r.Header.Get("X-Key"), body, context)
	}))
	t.Cleanup(server.Close)
	_, a := onOneHost(t, rig.Options{}, map[string]string{
		"call": fmt.Sprintf("shards: 2\nhttp: {url: '%s', method: PUT, headers: {X-Key: k}, body: b}", server.URL),
	})
	equal(t, "trigger's exit code", a.Try("trigger", "call", "--wait").Code, 1)
	entries := a.WaitEntries("call", 2)
	slices.SortFunc(entries, func(a, b history.Entry) int { return a.Shard - b.Shard })
	equal(t, "results", entries[0].Result+" "+entries[1].Result, "ok failed")
	contains(t, a.Run("logs", "call", "--shard", "0"), "PUT k b {0 2}")
	contains(t, a.Run("logs", "call", "--shard", "1"), "503")
}
