package shard

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"ejd/pkg/registry"
)

// presence keeps the agent's own nodes: the namespace's roots, its lasting and
// live nodes, its manifest, and its place in the election.
type presence struct {
	m    *Machine
	task *task
	lane lane

	cluster  string // as remembered
	former   []string
	buried   bool
	obstacle string
	rebuilt  Time

	peer     string
	problems []string

	manifest *Manifest
	listed   *Manifest // the one that the agent's node is known to list
	edits    map[string]*edit
}

func newPresence(m *Machine) *presence {
	p := &presence{m: m, former: slices.Clone(m.config.Former), edits: map[string]*edit{}}
	p.task = m.agenda.task(rankPresence, p.run)
	return p
}

// Describe sets what the agent says of itself in its live node, and says whether that is news.
func (m *Machine) Describe(peer string, problems []string) bool {
	p := m.presence
	if peer == p.peer && slices.Equal(problems, p.problems) {
		return false
	}
	p.peer, p.problems = peer, problems
	p.task.wake()
	return true
}

func (p *presence) left() {
	p.former = append(p.former, p.m.session)
	p.buried, p.listed = false, nil
}

func (p *presence) submit(writes ...write) {
	p.lane.submit(func(verdict) { p.task.wake() }, writes...)
}

func (p *presence) run() {
	m := p.m
	if m.session == "" {
		return
	}
	if m.leaving {
		m.resign()
	}
	if m.config.Cleanup {
		p.cleanUp()
		return
	}
	// Asked for first, so that the end of the session is seen whatever else waits.
	live := m.view.get(m.livePath, watched, p.task)
	if live.fresh && !live.exists && m.joined {
		m.rejoin("its live node is gone")
		return
	}
	own := m.view.get(AgentPath(m.config.Name), watched, p.task)
	if !p.lane.idle() || !p.ground() || !live.fresh || !own.fresh || !p.alone(own) {
		return
	}
	if live.exists && !m.joined {
		m.joined = true
		m.notice(Info, "", "joined the cluster")
		m.runner.wakeAll()
	}
	p.describe(own, live)
	if m.joined && p.lane.idle() {
		p.elect()
	}
}

// ground makes the namespace's roots, and says whether they are there.
func (p *presence) ground() bool {
	m := p.m
	root, node := m.view.list("/", watched, p.task), m.view.get(FormatPath, watched, p.task)
	if !root.fresh || !node.fresh {
		return false
	}
	format := content[Format](node)
	if err := format.Check(); err != nil {
		p.obstruct(err.Error())
		return false
	}
	var writes []write
	for _, path := range []string{"/", ClockPath, AgentsPath, LivePath, ElectionPath, ManifestsPath, JobsPath, AssignPath, LocksPath, AlertsPath} {
		if !root.exists || (path != "/" && !root.has(path[1:])) {
			writes = append(writes, write{Op: registry.Op{Kind: registry.Create, Path: path}})
		}
	}
	if format == nil {
		made := &Format{Version: FormatVersion, Cluster: m.config.Life}
		if p.cluster != "" {
			made.Cluster, made.Rebuilt = p.cluster, m.registryNow()
		}
		writes = append(writes, put(FormatPath, node, made))
	}
	if len(writes) > 0 {
		p.submit(writes...)
		return false
	}
	if format.Cluster != p.cluster {
		if p.cluster != "" {
			// What it remembers is of another cluster, and must not outrank this one's.
			m.runner.forget()
		}
		p.cluster = format.Cluster
		m.journal.keep(FormatPath, node.data)
	}
	p.rebuilt = format.Rebuilt
	return true
}

func (p *presence) obstruct(why string) {
	if why != "" && why != p.obstacle {
		p.m.notice(Warning, "", "%s", why)
	}
	p.obstacle = why
}

// alone says whether this agent may have its name.
func (p *presence) alone(own *entry) bool {
	m, node := p.m, content[Agent](own)
	if node != nil && node.Session != "" && node.Session != m.session && !slices.Contains(p.former, node.Session) {
		other := m.view.get(SessionPath(m.config.Name, node.Session), watched, p.task)
		if !other.fresh {
			return false
		}
		if other.exists {
			p.obstruct(fmt.Sprintf("another agent named %q is online, on host %s; waiting for it to go. Give each agent a name of its own", m.config.Name, node.Host))
			if m.joined {
				m.rejoin("another agent has its name")
			}
			return false
		}
	}
	if !m.joined {
		online := m.view.list(LivePath, p.obstacle != "", p.task)
		if !online.fresh {
			return false
		}
		if len(online.names) >= MaxAgents && !online.has(sessionPart(m.config.Name, m.session)) {
			p.obstruct(fmt.Sprintf("the namespace has %d agents online, which is the limit", MaxAgents))
			m.view.list(LivePath, watched, p.task)
			return false
		}
	}
	p.obstruct("")
	return true
}

// describe brings the agent's lasting and live nodes up to date. Edits go before
// the manifest, or the leader would take this host for a stale one and move its
// shards; pages go before the list of them.
func (p *presence) describe(own, live *entry) {
	m := p.m
	node := Agent{Drained: m.drained}
	if found := content[Agent](own); found != nil {
		node = *found
	}
	if node.Drained != m.drained {
		m.drained = node.Drained
		m.journal.keepDrained()
		m.assess()
	}
	pages, ready := p.publish()
	if ready {
		node.Pages = pages
	} else if !m.joined {
		return
	}
	node.Host, node.Session, node.Life, node.Forgotten = m.config.Host, m.session, m.config.Life, 0
	node.Left = m.leaving
	var writes []write
	if w := put(AgentPath(m.config.Name), own, &node); !own.exists || string(w.Data) != string(own.data) {
		writes = append(writes, w)
	} else if ready {
		p.nowListed()
	}
	w := put(m.livePath, live, &Live{
		Labels: m.config.Labels, Peer: p.peer, Release: m.config.Release, Leaving: m.leaving, Skewed: m.skewed, Problems: p.problems,
	})
	if w.Ephemeral = !live.exists; !live.exists || string(w.Data) != string(live.data) {
		writes = append(writes, w)
	}
	if len(writes) > 0 {
		p.submit(writes...)
	}
}

// candidates lists the election's nodes in their order.
func candidates(names []string) []string {
	sequence := func(name string) string { return name[strings.LastIndexByte(name, '~')+1:] }
	return slices.SortedFunc(slices.Values(names), func(a, b string) int { return strings.Compare(sequence(a), sequence(b)) })
}

// LeaderAmong names the agent that leads, given the children of ElectionPath. It is empty if there are none.
func LeaderAmong(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return AgentIn(candidates(names)[0])
}

// candidateSession gives the live node's name for an election node's.
func candidateSession(name string) string { return name[:max(0, strings.LastIndexByte(name, '~'))] }

// elect stands for leader, watching only the candidate just ahead.
func (p *presence) elect() {
	m := p.m
	list := m.view.list(ElectionPath, unwatched, p.task)
	if !list.fresh || p.bury(list) {
		return
	}
	names, own := candidates(list.names), sessionPart(m.config.Name, m.session)
	place := slices.IndexFunc(names, func(name string) bool { return candidateSession(name) == own })
	if place != 0 {
		m.resign()
	}
	switch {
	case m.leaving && place >= 0:
		p.submit(remove(ElectionPath+"/"+names[place], registry.AnyVersion))
	case m.leaving:
	case place < 0:
		p.submit(write{Op: registry.Op{Kind: registry.Create, Path: ElectionPath + "/" + own + "~", Ephemeral: true, Sequential: true}})
	default:
		p.follow(names[max(0, place-1)], place == 0)
	}
}

func (p *presence) follow(name string, own bool) {
	m, path := p.m, ElectionPath+"/"+name
	node := m.view.get(path, watched, p.task)
	session := m.view.get(strings.TrimSuffix(LivePath+"/"+candidateSession(name), "/"), watched, p.task)
	switch {
	case !node.fresh || !session.fresh:
	case !node.exists:
		m.view.doubt(ElectionPath)
	case !session.exists || candidateSession(name) == "":
		p.submit(remove(path, registry.AnyVersion))
	case own && m.leased:
		// Leased, it has heard the registry's clock, which its plans go by.
		m.lead(path)
	}
}

// bury ends the earlier sessions, which would otherwise hold up the cluster until
// they expired. A live node must outlast the claims that name it. It says whether
// it has asked for anything.
func (p *presence) bury(election *entry) bool {
	if p.buried {
		return false
	}
	m := p.m
	var writes []write
	sessions := map[string]bool{}
	for _, session := range p.former {
		sessions[sessionPart(m.config.Name, session)] = true
	}
	for _, name := range election.names {
		if sessions[candidateSession(name)] {
			writes = append(writes, remove(ElectionPath+"/"+name, registry.AnyVersion))
		}
	}
	if m.runner.moved() {
		live := m.view.list(LivePath, unwatched, p.task)
		for _, name := range slices.Sorted(maps.Keys(sessions)) {
			if live.fresh && live.has(name) {
				writes = append(writes, remove(LivePath+"/"+name, registry.AnyVersion))
			}
		}
		if p.buried = live.fresh && len(writes) == 0; p.buried {
			p.former = nil
		}
	}
	if len(writes) > 0 {
		p.submit(writes...)
	}
	return len(writes) > 0
}

// cleanUp frees what a dead agent held, once its endings are in their records.
func (p *presence) cleanUp() {
	m, path := p.m, AgentPath(p.m.config.Name)
	own, election := m.view.get(path, unwatched, p.task), m.view.list(ElectionPath, unwatched, p.task)
	if !p.lane.idle() || !own.fresh || !election.fresh || !m.runner.moved() {
		return
	}
	if node := content[Agent](own); node != nil && node.Life != "" && slices.Contains(p.former, node.Session) {
		dead := *node
		dead.Life = ""
		p.submit(put(path, own, &dead))
		return
	}
	p.bury(election)
}
