package alert

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"ejd/pkg/cluster"
	"ejd/pkg/notify"
	"ejd/pkg/registry"
	"ejd/pkg/shard"
)

const (
	// vanishGrace lets agents come back from an outage of ZooKeeper a little later than the leader.
	vanishGrace = 3 * time.Second
	// restartGrace is how long a job may have no agent while one restarts.
	restartGrace = 15 * time.Second
	// A look at every job holds up the agent's loop, so with many it is rare.
	surveyInterval       = 4 * time.Second
	surveyIntervalPerJob = 6 * time.Millisecond
	// rollInterval finds what leaves the list of sessions as it was, such as `ejd forget`.
	rollInterval = time.Minute
)

// leader is what an agent knows for as long as it leads. All that must outlast that is in the registry.
type leader struct {
	*Alerter
	sessions []string
	online   map[string]bool
	// offline is the agents that it knows to be away, and bereft when it found one more, until inherit has run.
	offline []string
	bereft  shard.Time

	agents, jobs       caller
	agentsDue, jobsDue shard.Time

	// cursor is the last job whose recovery was looked for.
	cursor  string
	hitches map[string]hitch
}

func newLeader(a *Alerter) *leader {
	return &leader{Alerter: a, agents: caller{grace: vanishGrace}, jobs: caller{grace: restartGrace}, hitches: map[string]hitch{}}
}

func (l *leader) work(ctx context.Context, n nodes) error {
	sessions, err := n.session.List(ctx, shard.LivePath, false)
	if err != nil {
		return err
	}
	if !slices.Equal(sessions, l.sessions) {
		l.sessions, l.online, l.agentsDue, l.jobsDue = sessions, map[string]bool{}, 0, 0
		clear(l.hitches) // some are the records of hosts that no longer count
		for _, session := range sessions {
			l.online[shard.AgentIn(session)] = true
		}
	}
	return errors.Join(l.callAgents(ctx, n), l.callJobs(ctx, n), l.followDocket(ctx, n), l.inherit(ctx, n))
}

// waiting says whether a time has yet to come, unless the clock has since been put back.
func waiting(due, now shard.Time) bool { return now < due && apart(due, now) <= 5*time.Minute }

func sooner(due shard.Time, found call) shard.Time {
	if found.due != 0 {
		return min(due, found.due)
	}
	return due
}

// callAgents tells of agents that have vanished, and of their return.
func (l *leader) callAgents(ctx context.Context, n nodes) error {
	now := l.now()
	if waiting(l.agentsDue, now) {
		return nil
	}
	vanished, err := l.vanished(ctx, n)
	if err != nil {
		return err
	}
	r, err := load[roll](ctx, n, vanishedPath)
	if err != nil {
		return err
	}
	found := l.agents.call(&r.value, vanished, now)
	if err := n.win(ctx, r.update(found.changed, r.value.idle(now))...); err != nil {
		return err
	}
	l.agentsDue = sooner(now.Add(rollInterval), found)
	for _, names := range batches(found.fell) {
		l.send(letter{l.audience(nil), aboutAgents(notify.AgentVanished, names, "its session has ended, and it had not been told to stop")})
	}
	for _, names := range batches(found.rose) {
		l.send(letter{l.audience(nil), aboutAgents(notify.Recovered, names, "it is in the cluster again")})
	}
	return nil
}

// vanished says, of each agent that should be there, whether it is not.
func (l *leader) vanished(ctx context.Context, n nodes) (map[string]bool, error) {
	parts, err := n.session.List(ctx, shard.AgentsPath, false)
	if err != nil {
		return nil, err
	}
	vanished := make(map[string]bool, len(parts))
	var offline, paths []string
	for _, part := range parts {
		if name := registry.Unescape(part); l.online[name] {
			vanished[name] = false
		} else {
			offline, paths = append(offline, name), append(paths, shard.AgentPath(name))
		}
	}
	if slices.ContainsFunc(offline, func(name string) bool { return !slices.Contains(l.offline, name) }) {
		l.bereft = l.now()
	}
	l.offline = offline
	found, err := registry.GetAll(ctx, n.session, paths, false)
	for i, f := range found {
		if node := shard.Decode[shard.Agent](f.Data); node != nil && !node.Left && node.Forgotten == 0 {
			vanished[offline[i]] = true
		}
	}
	return vanished, err
}

// callJobs tells of jobs that no agent can run, and when one can again.
func (l *leader) callJobs(ctx context.Context, n nodes) error {
	now := l.now()
	if waiting(l.jobsDue, now) {
		return nil
	}
	overview, leads := l.agent.Overview(ctx, "")
	if !leads {
		return nil
	}
	r, err := load[roll](ctx, n, unrunnablePath)
	if err != nil {
		return err
	}
	found := l.jobs.call(&r.value, unrunnable(overview), now)
	if err := n.win(ctx, r.update(found.changed, r.value.idle(now))...); err != nil {
		return err
	}
	l.jobsDue = sooner(now.Add(max(surveyInterval, time.Duration(len(overview.Jobs))*surveyIntervalPerJob)), found)
	for _, m := range l.aboutRunnable(notify.Unrunnable, found.fell, overview) {
		if m.Reason == "" {
			m.Reason = l.whyUnrunnable(ctx, m.Job)
		}
		l.send(m)
	}
	for _, m := range l.aboutRunnable(notify.Recovered, found.rose, overview) {
		m.Reason = strings.TrimSuffix("an agent can run it again: "+m.Reason, ": ")
		l.send(m)
	}
	return nil
}

// aboutRunnable words the news of some jobs, for each set of notifiers.
func (l *leader) aboutRunnable(event notify.Event, jobs []string, overview *shard.Overview) (letters []letter) {
	byAudience, audiences := map[string][]string{}, map[string][]string{}
	for _, job := range jobs {
		to := l.audienceIn(overview, job)
		key := strings.Join(to, "\n")
		byAudience[key], audiences[key] = append(byAudience[key], job), to
	}
	for _, key := range slices.Sorted(maps.Keys(byAudience)) {
		for _, names := range batches(byAudience[key]) {
			letters = append(letters, letter{audiences[key], aboutJobs(event, len(names), names)})
		}
	}
	return letters
}

// audienceIn goes by other agents' files for a job that the leader's lack.
func (l *leader) audienceIn(overview *shard.Overview, job string) []string {
	i, found := slices.BinarySearchFunc(overview.Jobs, job, func(v shard.JobView, name string) int { return strings.Compare(v.Name, name) })
	if found && l.agent.Jobs().Jobs[job] == nil && len(overview.Jobs[i].Offerings) > 0 {
		return l.audience(overview.Jobs[i].Offerings[0].Notify)
	}
	return l.audienceOf(job)
}

// whyUnrunnable gives the words of `ejd status`.
func (l *leader) whyUnrunnable(ctx context.Context, job string) string {
	ctx, cancel := context.WithTimeout(ctx, askTime/3)
	defer cancel()
	status, err := l.cluster.LeaderStatus(ctx, cluster.StatusQuery{Job: job, Detail: cluster.Outline})
	if err != nil {
		return ""
	}
	for _, problem := range status.Problems {
		if problem.Kind == cluster.KindStranded {
			return problem.Message
		}
	}
	return ""
}
