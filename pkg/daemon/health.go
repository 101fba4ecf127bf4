package daemon

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"ejd/pkg/exec"
	"ejd/pkg/job"
	"ejd/pkg/shard"
)

// What an agent says of itself must fit in its live node.
const (
	maxProblems     = 50
	maxProblemBytes = 600
)

// Health is how the agent stands, as of a second ago at most.
type Health struct {
	shard.State
	// Trouble says why it cannot do its work, and is empty when it can.
	Trouble   string
	Problems  []string
	Abilities exec.Abilities
}

// Health says how the agent stands. It never waits.
func (a *Agent) Health() Health { return *a.health.Load() }

// Review says how the agent stands at this moment.
func (a *Agent) Review(ctx context.Context) Health {
	_, _ = ask(ctx, a, func() bool { // with no answer, the last review stands
		a.review()
		return true
	})
	return a.Health()
}

// Announce tells the cluster where the agent's peers can reach it.
func (a *Agent) Announce(peerAddress string) {
	a.mu.Lock()
	a.peer = peerAddress
	a.mu.Unlock()
	a.inbox.post(a.review)
}

// AddProblems has the agent report what problems gives, which must not block.
func (a *Agent) AddProblems(problems func() []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.problems = append(a.problems, problems)
}

// review gathers the agent's problems, for Health and for the cluster.
func (a *Agent) review() {
	a.course.reviewed = a.clock.Up
	h := &Health{State: a.machine.State()}
	h.Trouble = a.troubleIn(&h.State)
	if h.Skewed {
		h.Problems = append(h.Problems, h.Trouble)
	}
	if failure := a.failure(); failure != "" {
		h.Problems = append(h.Problems, failure)
	}
	h.Problems = append(h.Problems, a.store.Problems()...)
	a.mu.Lock()
	peer, sources := a.peer, a.problems
	a.mu.Unlock()
	for _, source := range sources {
		h.Problems = append(h.Problems, source()...)
	}
	if a.warden != nil {
		h.Abilities = a.warden.Abilities()
		h.Problems = append(h.Problems, a.files.loaded.Load().problems...)
	}
	h.Problems = abridge(append(h.Problems, a.machine.Refusals()...))
	if a.machine.Describe(peer, h.Problems) {
		a.inbox.wake()
	}
	a.health.Store(h)
	if a.options.Alive != nil {
		a.options.Alive()
	}
}

func (a *Agent) failure() string {
	if a.link != nil {
		if failure := a.link.failure.Load(); failure != nil {
			return *failure
		}
	}
	return ""
}

func (a *Agent) troubleIn(s *shard.State) string {
	switch {
	case a.link == nil:
		return *a.trouble.Load()
	case s.Obstacle != "":
		return s.Obstacle
	case s.Skewed:
		side := "ahead of"
		if s.Skew < 0 {
			side = "behind"
		}
		return fmt.Sprintf("takes no work: its clock is %s %s the registry's, and max_clock_skew is %s; set the clock right",
			s.Skew.Abs().Round(time.Second), side, a.config.MaxClockSkew)
	case a.failure() != "":
		return a.failure()
	case s.OutOfTouch > 0:
		return fmt.Sprintf("out of touch with ZooKeeper for %s: commands are paused, and nothing starts", s.OutOfTouch.Round(time.Second))
	case !s.Leased:
		return "joining the cluster"
	}
	return ""
}

func abridge(problems []string) []string {
	if more := len(problems) - maxProblems; more > 0 {
		problems = append(problems[:maxProblems], fmt.Sprintf("and %d more problems; `ejd validate` on that host lists those of job files", more))
	}
	for i, problem := range problems {
		if len(problem) > maxProblemBytes {
			problems[i] = strings.ToValidUTF8(problem[:maxProblemBytes], "") + "..."
		}
	}
	return problems
}

// unenforced names the jobs whose limits this host cannot enforce.
func unenforced(jobs map[string]*job.Job, can exec.Abilities) (problems []string) {
	for name, j := range jobs {
		if !can.Enforce(j.Limits.Memory, j.Limits.CPU) {
			problems = append(problems, fmt.Sprintf("the limits of job %s cannot be enforced, so it runs without them: %s", name, can.Why))
		}
	}
	slices.Sort(problems)
	return problems
}
