package cluster

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"ejd/pkg/job"
	"ejd/pkg/shard"
)

// scene is two agents that share the two idle shards of one job, an hour after it was last edited.
type scene struct {
	*picture
	a, b *shard.Member
	view *shard.JobView
	node *shard.Job
}

func newScene() *scene {
	now := time.Date(2027, 1, 2, 15, 0, 20, 0, time.UTC)
	member := func(name string) *shard.Member {
		return &shard.Member{Name: name, Node: &shard.Agent{Host: name, Session: "s", Life: "life-" + name}, Live: &shard.Live{}}
	}
	edited := shard.At(now.Add(-time.Hour))
	spec := job.Spec{Shape: job.Shape{Shards: 2}, Schedule: "* * * * *", Timezone: "Asia/Shanghai"}
	s := &scene{a: member("a"), b: member("b"), node: &shard.Job{Rev: int64(edited), Gen: 1, Since: edited, Edited: edited, Spec: spec}}
	members := []*shard.Member{s.a, s.b}
	overview := &shard.Overview{Leader: "a", Members: members, Jobs: []shard.JobView{{
		Name: "backup", Node: s.node, Owners: []string{"a", "b"},
		Offerings: []shard.Offering{{Offer: &shard.Offer{Spec: spec, Digest: "one"}, By: members}},
	}}}
	s.picture = New(Options{Now: func() time.Time { return now }}).newPicture(overview, StatusQuery{})
	s.view, s.silent = &s.Jobs[0], map[string]error{}
	return s
}

func (s *scene) at(offset time.Duration) shard.Time { return shard.At(s.now.Add(offset)) }

// holds has agent b, or the registry on its behalf, say what there is of shard 1.
func (s *scene) holds(h shard.Holding) {
	h.Job, h.Key, h.Record.Gen = "backup", "1", 1
	s.sightings[place{h.Job, h.Key}] = new(Sight(&h))
}

func (s *scene) split() {
	offer := s.view.Offerings[0].Offer
	s.view.Offerings = []shard.Offering{
		{Offer: offer, By: []*shard.Member{s.a}},
		{Offer: &shard.Offer{Spec: offer.Spec, Digest: "two"}, By: []*shard.Member{s.b}},
	}
}

func claimOfB(sticky bool) *shard.Record {
	return &shard.Record{Claim: &shard.Claim{Agent: "b", Life: "life-b", Token: 7, Sticky: sticky}}
}

func TestProblemsAndNotes(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*scene)
		want   []string // each a beginning
	}{
		"all is well": {func(*scene) {}, nil},
		"a failed run": {func(s *scene) {
			s.holds(shard.Holding{Record: &shard.Record{Last: &shard.Outcome{Result: shard.Failed}}})
		}, nil},
		"no leader":          {func(s *scene) { s.Leader = "" }, []string{"problem no_leader: no agent leads"}},
		"an agent complains": {func(s *scene) { s.b.Live.Problems = []string{"x.yaml:4:1: bad"} }, []string{"problem agent: b: x.yaml:4:1: bad"}},
		"an agent's answer is newer than its node": {func(s *scene) {
			s.b.Live.Problems = []string{"mended since"}
			s.add("b", &Report{})
		}, nil},
		"an agent vanished":        {func(s *scene) { s.b.Live = nil }, []string{"problem offline: b is offline"}},
		"a drained agent vanished": {func(s *scene) { s.b.Live, s.b.Node.Drained = nil, true }, []string{"note offline: b is offline"}},
		"an agent left":            {func(s *scene) { s.b.Live, s.b.Node.Left = nil, true }, []string{"note offline: b has stopped"}},
		"an agent is frozen":       {func(s *scene) { s.silent["b"] = errors.New("no answer") }, []string{"problem silent: b is online, but"}},
		"only an agent that left has the file": {func(s *scene) {
			s.b.Live, s.b.Node.Left, s.view.Offerings[0].By = nil, true, []*shard.Member{s.b}
		}, []string{"problem stranded: backup cannot run: only offline agents offer it (b)", "note offline"}},
		"each agent has its own obstacle": {func(s *scene) {
			s.a.Node.Drained, s.node.Spec.Hosts = true, map[string]string{"zone": "x"}
		}, []string{"problem stranded: backup cannot run: a: drained; b: labels do not match hosts: zone=x"}},
		"a disabled job needs no agent": {func(s *scene) {
			s.a.Node.Drained, s.b.Node.Drained = true, true
			s.node.Disable(shard.AllShards, "", s.at(0))
		}, []string{"note stranded: backup cannot run: a and b: drained"}},
		"hosts have differed for an hour": {(*scene).split, []string{"problem differ: backup differs between hosts: one version on a, another on b"}},
		"a command was edited just now": {func(s *scene) {
			s.split()
			s.add("b", &Report{Changed: map[string]shard.Time{"backup": s.at(-time.Minute)}})
		}, []string{"note differ"}},
		"a removed job is offered": {func(s *scene) { s.node.Retired = s.at(0) }, []string{"problem removed: backup was removed, but is still in the files of a and b"}},
		"a cursor is in the future": {func(s *scene) {
			s.holds(shard.Holding{Record: &shard.Record{Cursor: s.at(2 * time.Hour)}})
		}, []string{"problem future: backup counts its slots from 2027-01-03T01:00:20+08:00, which is in 2h"}},
		"a lost host holds a claim that never pauses": {func(s *scene) {
			s.b.Live = nil
			s.holds(shard.Holding{Record: claimOfB(true)})
		}, []string{"problem offline", "problem held: backup is held by b"}},
		"a new shape has waited an hour": {func(s *scene) {
			s.node.Seal = &shard.Seal{Next: &job.Shape{Shards: 3}}
		}, []string{"problem sealed: backup goes from 2 to 3 shards"}},
		"a new shape has just come": {func(s *scene) {
			s.node.Seal, s.node.Rev = &shard.Seal{Next: &job.Shape{Shards: 3}}, int64(s.at(-time.Second))
		}, []string{"note sealed"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene()
			c.change(s)
			status := *s.status()
			var got []string
			for _, p := range status.Problems {
				got = append(got, fmt.Sprintf("problem %s: %s", p.Kind, p.Message))
			}
			for _, p := range status.Notes {
				got = append(got, fmt.Sprintf("note %s: %s", p.Kind, p.Message))
			}
			if !slices.EqualFunc(got, c.want, strings.HasPrefix) {
				t.Errorf("got %q, want %q", got, c.want)
			}
			s.query.Detail = ProblemsOnly
			if brief := s.status(); len(brief.Jobs) > 0 || !slices.Equal(brief.Problems, status.Problems) || !slices.Equal(brief.Notes, status.Notes) {
				t.Errorf("asked for problems only, got %+v", brief)
			}
		})
	}
}

func TestWhyAShardIsNotRunning(t *testing.T) {
	for want, change := range map[string]func(*scene){
		"idle: its next slot is in 40s":     func(*scene) {},
		"idle: it runs only when triggered": func(s *scene) { s.node.Spec.Schedule = "" },
		"running: ":                         func(s *scene) { s.holds(shard.Holding{Record: claimOfB(false), Running: true}) },
		"paused: b is out of touch with the registry": func(s *scene) {
			s.holds(shard.Holding{Record: claimOfB(false), Running: true, Paused: true})
		},
		"waiting: b went offline while it ran this": func(s *scene) {
			s.b.Live = nil
			s.holds(shard.Holding{Record: claimOfB(false)})
		},
		"waiting: attempt 2 starts in 10s": func(s *scene) {
			s.holds(shard.Holding{Record: &shard.Record{Next: &shard.Attempt{Number: 2, Due: s.at(10 * time.Second)}}})
		},
		"waiting: waiting for the lock backups": func(s *scene) {
			s.holds(shard.Holding{Record: &shard.Record{}, Owned: true, Why: "waiting for the lock backups"})
		},
		"waiting: waiting for the lock, at the gate": func(s *scene) {
			s.node.Spec.Shape.InStep = true
			s.sightings[place{"backup", shard.GateKey}] = &Sighting{Gen: 1, Why: "waiting for the lock, at the gate"}
		},
		"waiting: a triggered run is about to start": func(s *scene) {
			s.node.Triggers = []shard.Trigger{{Seq: 9}}
			s.holds(shard.Holding{Record: &shard.Record{}, Owned: true})
		},
		"waiting: a and b: drained":                                 func(s *scene) { s.a.Node.Drained, s.b.Node.Drained, s.view.Owners = true, true, []string{"", ""} },
		"disabled: disabled by an operator; `ejd enable` undoes it": func(s *scene) { s.node.Disable(1, "", s.at(0)) },
	} {
		s := newScene()
		s.query.Job = "backup"
		change(s)
		if got := s.status().Jobs[0].Shards[1]; fmt.Sprintf("%s: %s", got.State, got.Why) != want {
			t.Errorf("got %s: %s, want %s", got.State, got.Why, want)
		}
	}
}

func TestAnEndingShowsBeforeTheRecordHasIt(t *testing.T) {
	s := newScene()
	s.holds(shard.Holding{Record: claimOfB(false), Ended: &shard.Outcome{Token: 7, Result: shard.Failed, ExitCode: new(3), Ended: s.at(0)}})
	j := s.status().Jobs[0]
	if j.State != Idle || j.Failed != 1 || *j.Last.ExitCode != 3 || j.Next.Format(time.RFC3339) != "2027-01-02T23:01:00+08:00" {
		t.Errorf("got %+v", j)
	}
}
