package shard

import (
	"maps"
	"slices"
	"strings"
)

// assign makes the plan, and writes the pages that differ from it.
func (l *leader) assign() {
	assignments, read := l.survey.assignments(l.assigning)
	request := l.m.view.get(ReshardPath, watched, l.assigning)
	// Jobs settle first: a host whose new shape is about to be sealed in keeps its shards.
	if !read || !request.fresh || !l.surveyed || !l.lane.idle() {
		return
	}
	same := slices.EqualFunc(assignments, l.assignments, func(a, b assigned) bool { return a.part == b.part && a.page == b.page })
	if same && !l.stale && !request.exists {
		return
	}
	l.stale = true
	for _, c := range l.jobs {
		if !c.loaded {
			return
		}
	}
	l.assignments, l.stale = assignments, false
	p := newPlan(l.survey, l.m.config.Name)
	l.eachJob(func(c *lifecycle) {
		if c.node != nil && c.node.Retired == 0 {
			p.add(c.name, c.node)
		}
	})
	afresh := func(string) bool { return false }
	if request.exists {
		asked := content[Reshard](request)
		afresh = func(name string) bool { return asked != nil && (asked.Job == "" || asked.Job == name) }
	}
	p.startFrom(assignments, afresh)
	l.write(p.make())
	if request.exists {
		l.submit(Notice{Text: "assigned afresh, as asked"}, l.replan, remove(ReshardPath, request.version))
	}
	for _, d := range p.demands {
		c := l.jobs[d.name]
		owned := slices.ContainsFunc(d.owners, func(owner int) bool { return owner != nobody })
		if c.owned && !owned {
			// Its last agent may have died with claims, which no owner will now settle.
			for _, key := range c.node.Keys() {
				l.m.runner.visit(d.name, key)
			}
		}
		c.owned = owned
	}
}

func (l *leader) replan() { l.stale = true }

func (l *leader) write(pages map[string]*Assignment) {
	said := map[Notice]bool{} // an agent's pages mostly share their fault
	replace := func(a assigned, w write) {
		notice := l.explain(a)
		if said[notice] {
			notice = Notice{}
		}
		said[notice] = true
		l.submit(notice, l.replan, w)
	}
	found := make(map[string]assigned, len(l.assignments))
	for _, a := range l.assignments {
		found[a.part] = a
		if pages[a.part] == nil {
			replace(a, remove(AssignPath+"/"+a.part, a.entry.version))
		}
	}
	planned := make(map[string]string, len(pages))
	for _, part := range slices.Sorted(maps.Keys(pages)) {
		a := found[part]
		w := put(AssignPath+"/"+part, a.entry, pages[part])
		if planned[part] = digest(w.Data); a.entry == nil || string(a.entry.data) != string(w.Data) {
			a.part = part
			replace(a, w)
		}
	}
	l.planned = planned
}

// explain says what was wrong with a page that is being replaced, unless that is
// just an ordinary change of plan.
func (l *leader) explain(a assigned) Notice {
	at, known := slices.BinarySearchFunc(l.survey.members, a.agent, func(m *Member, name string) int { return strings.Compare(m.Name, name) })
	text := ""
	switch {
	case a.entry == nil && l.planned[a.part] != "":
		text = "restored a missing assignment, " + a.part
	case a.entry == nil:
	case a.page == nil:
		text = "replaced a damaged assignment of " + a.agent
	case !known:
		text = "took back the shards of " + a.agent + ", which is not an agent of this cluster"
	case l.survey.members[at].Live == nil:
		text = "took back the shards of " + a.agent + ", which is offline"
	case l.planned != nil && l.planned[a.part] != digest(a.entry.data):
		text = "corrected an assignment of " + a.agent + " that was not as planned"
	}
	return Notice{Kind: Repaired, Text: text}
}
