package shard

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"ejd/pkg/registry"
)

// survey is the cluster's agents, what they offer, and what they are assigned.
type survey struct {
	view  *view
	watch bool
	// own is this agent's manifest, if it has one. Its pages need no decoding, nor a second copy.
	own *Manifest

	members  []*Member
	versions map[string]int32 // of the members' nodes, by path
	pages    map[string]*offeredPage
	holders  map[string][]*offeredPage // by job
	// partial says that some agent's manifest could not be read whole.
	partial bool
	// damaged is the paths of the pages that cannot be read.
	damaged []string
	// forgotten names the agents that are.
	forgotten []string
}

type offeredPage struct {
	offers page
	by     []*Member
}

func newSurvey(v *view, watch bool) *survey {
	return &survey{view: v, watch: watch, pages: map[string]*offeredPage{}, holders: map[string][]*offeredPage{}}
}

// refresh reads agents and manifests. Until all are read, the survey stays as it was.
func (s *survey) refresh(t *task) (read, changed bool) {
	list := s.view.list(AgentsPath, s.watch, t)
	read = list.fresh
	var members []*Member
	var damaged, forgotten []string
	versions, pages, partial := map[string]int32{}, map[string]*page{}, false
	for _, part := range list.names {
		path := AgentsPath + "/" + part
		e := s.view.get(path, s.watch, t)
		node := content[Agent](e)
		read, partial = read && e.fresh, partial || (e.exists && node == nil)
		if node != nil && node.Forgotten != 0 {
			forgotten = append(forgotten, registry.Unescape(part))
		}
		if node == nil || node.Forgotten != 0 {
			continue
		}
		member := &Member{Name: registry.Unescape(part), Node: node}
		live := s.view.get(SessionPath(member.Name, node.Session), s.watch, t)
		member.Live, read = content[Live](live), read && live.fresh
		members, versions[path] = append(members, member), e.version
		for _, hash := range node.Pages {
			if _, asked := pages[hash]; asked {
				continue
			}
			// A page never changes, so only a missing one is watched.
			p := s.view.get(pagePath(hash), unwatched, t)
			offers := s.page(hash, p)
			if p.fresh && offers == nil {
				if p = s.view.get(pagePath(hash), s.watch, t); p.exists {
					damaged = append(damaged, pagePath(hash))
				}
			}
			pages[hash], read = offers, read && p.fresh
			partial = partial || pages[hash] == nil
		}
	}
	if !read {
		return false, false
	}
	slices.SortFunc(members, func(a, b *Member) int { return strings.Compare(a.Name, b.Name) })
	s.versions, s.damaged, s.forgotten = versions, damaged, forgotten
	if !partial && !s.partial && s.members != nil && slices.EqualFunc(members, s.members, func(a, b *Member) bool { return *a == *b }) {
		return true, false
	}
	s.members, s.partial = members, partial
	s.index(pages)
	return true, true
}

// page gives a page's offers, or nil unless they are what its name says.
func (s *survey) page(hash string, e *entry) *page {
	if s.pages[hash] == nil && e.exists {
		if digest(e.data) != hash {
			return nil
		}
		if own := s.own.page(hash); own != nil {
			e.value = own
		}
	}
	return content[page](e)
}

func (s *survey) index(pages map[string]*page) {
	for hash, p := range s.pages {
		if p.by = nil; pages[hash] != nil {
			continue
		}
		delete(s.pages, hash)
		for name := range p.offers {
			if s.holders[name] = slices.DeleteFunc(s.holders[name], func(other *offeredPage) bool { return other == p }); len(s.holders[name]) == 0 {
				delete(s.holders, name)
			}
		}
	}
	for _, member := range s.members {
		for _, hash := range member.Node.Pages {
			p := s.pages[hash]
			if p == nil && pages[hash] != nil {
				p = &offeredPage{offers: *pages[hash]}
				s.pages[hash] = p
				for name := range p.offers {
					s.holders[name] = append(s.holders[name], p)
				}
			}
			if p != nil {
				p.by = append(p.by, member)
			}
		}
	}
}

func (s *survey) offerings(job string) []Offering {
	offerings := make([]Offering, len(s.holders[job]))
	for i, p := range s.holders[job] {
		offerings[i] = Offering{p.offers[job], p.by}
	}
	return offerings
}

// assigned is one page of an agent's assignment, as the registry has it.
type assigned struct {
	part, agent string
	entry       *entry
	page        *Assignment // nil if it is damaged
}

func (s *survey) assignments(t *task) (all []assigned, read bool) {
	list := s.view.list(AssignPath, s.watch, t)
	read = list.fresh
	for _, part := range list.names {
		e := s.view.get(AssignPath+"/"+part, s.watch, t)
		if read = read && e.fresh; e.exists {
			all = append(all, assigned{part, AgentIn(part), e, content[Assignment](e)})
		}
	}
	return all, read
}

// overview puts together the survey and the given jobs' nodes.
func (s *survey) overview(leader string, jobs map[string]*Job, assignments []assigned) *Overview {
	o := &Overview{Leader: leader, Members: s.members, Jobs: make([]JobView, 0, len(jobs))}
	place := make(map[string]int, len(jobs))
	for _, name := range slices.Sorted(maps.Keys(jobs)) {
		v := JobView{Name: name, Node: jobs[name], Offerings: s.offerings(name)}
		if v.Node == nil && len(v.Offerings) == 0 {
			continue
		}
		if v.Node != nil && v.Node.Retired == 0 && !v.Node.Spec.Shape.EveryHost {
			v.Owners = make([]string, v.Node.Spec.Shape.Shards)
		}
		place[name], o.Jobs = len(o.Jobs), append(o.Jobs, v)
	}
	for _, a := range assignments {
		if a.page == nil {
			continue
		}
		for name, shards := range a.page.Jobs {
			if at, ok := place[name]; ok && o.Jobs[at].Node != nil && !slices.Contains(a.page.Abandon, name) {
				o.Jobs[at].own(a.agent, shards)
			}
		}
	}
	return o
}

func (v *JobView) own(agent string, shards Set) {
	if v.Node.Spec.Shape.EveryHost {
		v.Owners = append(v.Owners, agent)
		return
	}
	for _, index := range shards {
		if index < len(v.Owners) {
			v.Owners[index] = cmp.Or(v.Owners[index], agent)
		}
	}
}

// Surveyor reads an Overview for one that does not lead.
type Surveyor struct {
	survey *survey
	task   *task
	job    string
}

// NewSurveyor prepares to read one job, or with "" all.
func NewSurveyor(job string) *Surveyor {
	return &Surveyor{newSurvey(newView(), unwatched), &task{gone: true}, job}
}

// Found takes the answer to a Read.
func (s *Surveyor) Found(f *Found) { s.survey.view.found(f) }

// Step gives the overview, or else what must be read first.
func (s *Surveyor) Step() (*Overview, []Read) {
	v := s.survey.view
	s.survey.refresh(s.task)
	assignments, _ := s.survey.assignments(s.task)
	election := v.list(ElectionPath, unwatched, s.task)
	names := []string{s.job}
	if s.job == "" {
		names = slices.Collect(maps.Keys(s.survey.holders))
		for _, part := range v.list(JobsPath, unwatched, s.task).names {
			names = append(names, registry.Unescape(part))
		}
	}
	nodes := make(map[string]*entry, len(names))
	for _, name := range names {
		nodes[name] = v.get(JobPath(name), unwatched, s.task)
	}
	if reads := v.reads; len(reads) > 0 {
		v.reads = nil
		return nil, reads
	}
	jobs := make(map[string]*Job, len(nodes))
	for name, e := range nodes {
		jobs[name] = content[Job](e)
	}
	return s.survey.overview(LeaderAmong(election.names), jobs, assignments), nil
}
