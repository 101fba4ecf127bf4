package shard

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"ejd/pkg/job"
	"ejd/pkg/registry"
)

const (
	// retireGrace lets a file be replaced without its job starting afresh.
	retireGrace = time.Second
	// tombstoneLife is how long a stale host is kept from bringing a removed job back.
	tombstoneLife = 30 * 24 * time.Hour
	maxSeen       = 64
	// recordsPerChange keeps the making of a large job's records within one batch.
	recordsPerChange = 500
)

// lifecycle is the leader's dealings with one job's node: making it, activating
// new versions, changing generations, and retiring it.
type lifecycle struct {
	l    *leader
	name string
	path string
	task *task

	node     *Job // as last read
	loaded   bool
	current  bool // node is what the registry has now
	deferred bool // it waits for the survey
	writing  bool
	guessed  bool // to be missing, since it was not listed
	counted  struct{ jobs, shards int }

	unoffered Time  // since when nobody has offered it
	reread    int64 // the generation whose records were read afresh after its sealing
	owned     bool  // whether the last plan gave it any owner
}

func (l *leader) job(name string) *lifecycle {
	if l.jobs[name] == nil {
		c := &lifecycle{l: l, name: name, path: JobPath(name)}
		c.task = l.m.agenda.task(rankLifecycle, c.run)
		l.jobs[name] = c
	}
	return l.jobs[name]
}

func (c *lifecycle) submit(kind NoticeKind, text string, writes ...write) {
	c.writing = true
	c.l.submit(Notice{Kind: kind, Job: c.name, Text: text}, func() {
		c.writing = false
		c.task.wake()
	}, writes...)
}

func (c *lifecycle) run() {
	l := c.l
	c.current, c.deferred = false, !l.surveyed
	if c.deferred || c.writing {
		return
	}
	e := l.m.view.get(c.path, !c.guessed, c.task)
	if c.guessed {
		// One try at making it, and then it is read like any other.
		c.guessed = false
		c.task.wake()
	}
	if !e.fresh {
		return
	}
	now, node, offerings := l.m.registryNow(), content[Job](e), l.survey.offerings(c.name)
	if c.node != nil && (node == nil || node.Rev < c.node.Rev) {
		c.submit(Repaired, "restored the job's node from memory", restoration(c.path, e, c.node, now))
		return
	}
	c.observe(node)
	c.task.wakeAt(0)
	delete(l.refusals, c.name)
	switch {
	case node == nil:
		c.create(e, offerings, now)
	case c.activate(e, offerings, now):
	case !node.Ready:
		c.build(e, now)
	case node.Retired != 0:
		c.expire(e, offerings, now)
	case c.retire(e, offerings, now):
	case node.Seal != nil:
		c.turn(e, now)
	case len(node.Seen) > 2*maxSeen:
		c.trimSeen(e, offerings, now)
	case node.Spec.Shape.EveryHost:
		c.dropStrangers()
	}
}

// observe notes the node, and has the plan made again if the change bears on it.
func (c *lifecycle) observe(node *Job) {
	l, was := c.l, c.node
	if !c.loaded || (was == nil) != (node == nil) || (node != nil && !samePlan(was, node)) {
		l.stale = true
	}
	if l.stale {
		l.assigning.wake()
	}
	c.node, c.loaded, c.current = node, true, true
	if node == nil || node.Retired != 0 {
		c.count(0, 0)
	} else {
		c.count(1, node.Spec.Shape.Shards)
	}
}

func samePlan(a, b *Job) bool {
	return a == b || (a.Gen == b.Gen && a.Version == b.Version && a.Retired == b.Retired &&
		(a.Seal == nil) == (b.Seal == nil) && reflect.DeepEqual(a.Pauses, b.Pauses))
}

func (c *lifecycle) count(jobs, shards int) {
	c.l.active += jobs - c.counted.jobs
	c.l.shards += shards - c.counted.shards
	c.counted.jobs, c.counted.shards = jobs, shards
}

// fits counts the job at the given size, unless that would pass a limit.
func (c *lifecycle) fits(shards int) bool {
	l := c.l
	switch {
	case l.active-c.counted.jobs >= job.MaxJobs:
		l.refusals[c.name] = fmt.Sprintf("job %s is not running: a namespace may have at most %d jobs", c.name, job.MaxJobs)
	case shards > c.counted.shards && l.shards-c.counted.shards+shards > job.MaxTotalShards:
		l.refusals[c.name] = fmt.Sprintf("job %s cannot have %d shards: a namespace may have at most %d in all", c.name, shards, job.MaxTotalShards)
	default:
		c.count(1, max(shards, c.counted.shards))
		return true
	}
	return false
}

// novel gives, of the versions that online agents offer and seen lacks, the one
// that most of them offer.
func novel(offerings []Offering, seen []string) (offer *Offer, versions []string) {
	votes := map[string]int{}
	for _, o := range offerings {
		if o.Doubtful || slices.Contains(seen, o.Version) {
			continue
		}
		for _, member := range o.By {
			if member.Live != nil {
				votes[o.Version]++
			}
		}
		if votes[o.Version] > 0 && (offer == nil || votes[o.Version] > votes[offer.Version]) {
			offer = o.Offer
		}
	}
	if offer == nil {
		return nil, nil
	}
	return offer, slices.Sorted(maps.Keys(votes))
}

func (c *lifecycle) create(e *entry, offerings []Offering, now Time) {
	m := c.l.m
	offer, versions := novel(offerings, nil)
	// After a wipe, agents get time to put back the jobs that they remember.
	if hold := m.holdLeft(m.presence.rebuilt.Add(m.timeout)); hold > 0 {
		c.task.wakeAt(m.now + hold)
		return
	}
	switch {
	case offer != nil && c.fits(offer.Spec.Shape.Shards):
		node := newJob(offer, now)
		node.Seen = versions
		keys := node.Keys()
		// Under a damaged node there may be records, and claims in them.
		node.Ready = !e.exists && len(keys) <= recordsPerChange
		writes := []write{put(c.path, e, node)}
		if node.Ready {
			writes = append(writes, c.newRecords(node, keys)...)
		}
		c.submit(Info, "", writes...)
	case len(offerings) > 0:
	case e.exists:
		c.submit(Repaired, "retired a damaged job that no agent offers", put(c.path, e, &Job{Rev: int64(now), Gen: int64(now), Retired: now, Spec: job.Spec{Shape: job.Shape{Shards: 1}}}))
	default:
		c.task.end()
		delete(c.l.jobs, c.name)
	}
}

func (c *lifecycle) newRecords(node *Job, keys []Key) (writes []write) {
	record := node.newRecord()
	for _, key := range keys {
		writes = append(writes, put(RecordPath(c.name, key), nil, record))
	}
	return writes
}

// activate makes active a version that is new to the cluster.
func (c *lifecycle) activate(e *entry, offerings []Offering, now Time) bool {
	offer, versions := novel(offerings, c.node.Seen)
	if offer == nil {
		offer = c.misquoted(offerings)
	}
	if offer == nil || !c.fits(offer.Spec.Shape.Shards) {
		return false
	}
	node := c.node.Edit(now)
	for _, version := range versions {
		node.see(version)
	}
	node.Propose(offer, now)
	c.submit(Info, "a new version is active", put(c.path, e, node))
	return true
}

// misquoted gives the active version's offer if the node's copy of it has been changed by hand.
func (c *lifecycle) misquoted(offerings []Offering) *Offer {
	at := slices.IndexFunc(offerings, func(o Offering) bool { return o.Version == c.node.Version })
	if at < 0 || c.node.Retiring() {
		return nil
	}
	spec := c.node.Spec
	// The version decides, since the registry keeps no empty list. Equal values spare working it out.
	if spec.Shape = c.node.Shape(); reflect.DeepEqual(&spec, &offerings[at].Spec) || Version(&spec) == c.node.Version {
		return nil
	}
	return offerings[at].Offer
}

// trimSeen forgets old versions, but none that an agent still offers, which would
// then be taken for new.
func (c *lifecycle) trimSeen(e *entry, offerings []Offering, now Time) {
	node := c.node.Edit(now)
	surplus := len(node.Seen) - maxSeen
	node.Seen = slices.DeleteFunc(node.Seen, func(version string) bool {
		surplus--
		return surplus >= 0 && !slices.ContainsFunc(offerings, func(o Offering) bool { return o.Version == version })
	})
	if len(node.Seen) < len(c.node.Seen) {
		c.submit(Info, "", put(c.path, e, node))
	}
}

func (c *lifecycle) expire(e *entry, offerings []Offering, now Time) {
	if len(offerings) == 0 && !c.l.survey.partial && now > c.node.Retired.Add(tombstoneLife) {
		children := c.l.m.view.list(c.path, unwatched, c.task)
		if !children.fresh {
			return
		}
		var writes []write
		for _, name := range children.names {
			writes = append(writes, remove(c.path+"/"+name, registry.AnyVersion))
		}
		c.node = nil
		c.submit(Info, "", append(writes, remove(c.path, e.version))...)
	}
}

// retire seals a job that no agent, online or not, offers any longer.
func (c *lifecycle) retire(e *entry, offerings []Offering, now Time) bool {
	m, survey := c.l.m, c.l.survey
	if len(offerings) > 0 || survey.partial || c.node.Retiring() {
		c.unoffered = 0
		return false
	}
	if c.unoffered == 0 {
		c.unoffered = now
	}
	// After a wipe, the agents that offer it may not be back yet.
	if left := max(c.unoffered.Add(retireGrace)-now, m.holdLeft(m.presence.rebuilt.Add(2*m.timeout))); left > 0 {
		c.task.wakeAt(m.now + left)
		return false
	}
	node := c.node.Edit(now)
	node.Retire()
	writes := []write{put(c.path, e, node)}
	for _, path := range slices.Sorted(maps.Keys(survey.versions)) {
		writes = append(writes, check(path, survey.versions[path]))
	}
	c.submit(Info, "retiring: no agent offers it any longer", writes...)
	return true
}
