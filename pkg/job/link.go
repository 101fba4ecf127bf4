package job

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"ejd/pkg/suggest"
)

// maxHints bounds the searches for a near name, each of which reads every name.
const maxHints = 20

// CheckTogether finds the faults that only other jobs reveal: a name that is
// taken, and needs that cannot be met. Of two with one name, the first holds it.
func CheckTogether(jobs []*Job) []*Error {
	l := &linker{byName: make(map[string]*Job, len(jobs)), roots: map[*Job]*Job{}, depth: map[*Job]int{}, faulty: map[*Job]bool{}}
	var holders []*Job
	for _, j := range jobs {
		first, taken := l.byName[j.Name]
		if !taken {
			l.byName[j.Name] = j
			holders = append(holders, j)
			continue
		}
		l.errs = append(l.errs, &Error{File: j.Source.File, Line: j.Source.Line, Column: 1, Message: fmt.Sprintf(
			"the job %q is already defined at %s:%d; give one of them another name", j.Name, first.Source.File, first.Source.Line)})
	}
	for _, j := range holders {
		l.root(j)
	}
	return SortErrors(l.errs)
}

// MarkNeeded returns jobs, with a copy that moves in step in place of each plain
// job that another needs.
func MarkNeeded(jobs []*Job) []*Job {
	needed := map[string]bool{}
	for _, j := range jobs {
		for _, name := range j.Spec.Needs {
			needed[name] = true
		}
	}
	jobs = slices.Clone(jobs)
	for i, j := range jobs {
		if needed[j.Name] && !j.Spec.Shape.InStep && !j.Spec.Shape.EveryHost {
			marked := *j
			marked.Spec.Shape.InStep = true
			jobs[i] = &marked
		}
	}
	return jobs
}

type linker struct {
	byName map[string]*Job
	roots  map[*Job]*Job // what root has answered
	path   []*Job        // the jobs whose needs are being followed
	depth  map[*Job]int  // the place of each in path
	faulty map[*Job]bool
	errs   []*Error
}

// root follows j's needs to the job whose schedule it runs by, checking them on
// the way. It returns nil if a fault hides the answer.
func (l *linker) root(j *Job) *Job {
	if len(j.Spec.Needs) == 0 {
		return j
	}
	if root, known := l.roots[j]; known {
		return root
	}
	if depth, entered := l.depth[j]; entered {
		l.cycle(l.path[depth:])
		return nil
	}
	l.depth[j], l.path = len(l.path), append(l.path, j)
	var root, through *Job
	for _, name := range j.Spec.Needs {
		needed := l.needed(j, name)
		if needed == nil {
			continue
		}
		switch other := l.root(needed); {
		case root == nil:
			root, through = other, needed
		case other != nil && !sameSlots(&root.Spec, &other.Spec):
			l.fail(j, []*Job{root, through, other, needed}, "%s runs %s, but %s runs %s; the jobs that one job needs must share a schedule",
				through.Name, describeSlots(&root.Spec), name, describeSlots(&other.Spec))
		}
	}
	l.roots[j], l.path = root, l.path[:len(l.path)-1]
	return root
}

func (l *linker) needed(j *Job, name string) *Job {
	needed := l.byName[name]
	switch {
	case needed == nil:
		hint := ""
		if len(l.errs) < maxHints {
			hint = suggest.Hint(name, slices.DeleteFunc(slices.Collect(maps.Keys(l.byName)), func(n string) bool { return n == j.Name }))
		}
		if hint == "" {
			hint = "; add or mend its file"
		}
		l.fail(j, nil, "unknown job %q%s", name, hint)
	case needed.Spec.Shape.EveryHost:
		l.fail(j, []*Job{needed}, "%s has shards: every_host, so there is no one run of it to wait for; give it a count of shards", name)
		return nil
	}
	return needed
}

// cycle reports a ring of jobs once, at the one that closes it.
func (l *linker) cycle(ring []*Job) {
	const shown = 12
	last := ring[len(ring)-1]
	if l.faulty[last] {
		return
	}
	names := []string{last.Name}
	for i, j := range ring {
		l.faulty[j] = true
		if i < shown || j == last {
			names = append(names, j.Name)
		} else if i == shown {
			names = append(names, "...")
		}
	}
	l.fail(last, ring, "a cycle, %s; remove one of these needs", strings.Join(names, " -> "))
}

func (l *linker) fail(j *Job, also []*Job, format string, args ...any) {
	err := &Error{File: j.Source.File, Line: j.Source.NeedsLine, Column: j.Source.NeedsColumn, Message: "needs: " + fmt.Sprintf(format, args...)}
	for _, other := range also {
		err.Also = append(err.Also, other.Source.File)
	}
	l.faulty[j], l.errs = true, append(l.errs, err)
}

func sameSlots(a, b *Spec) bool {
	zoneless := a.Schedule == "" || strings.HasPrefix(a.Schedule, "@every")
	return strings.EqualFold(a.Schedule, b.Schedule) && (zoneless || a.Timezone == b.Timezone)
}

func describeSlots(s *Spec) string {
	if s.Schedule == "" {
		return "only when triggered"
	}
	return fmt.Sprintf("at %q in %s", s.Schedule, s.Timezone)
}
