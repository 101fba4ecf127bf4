package web

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"ejd/pkg/cluster"
)

// The graph's measures, in pixels.
const (
	nodeWidth, nodeHeight = 184, 48
	columnGap, rowGap     = 56, 14
)

const graphNodes = 40

// graph is what a job needs and what needs it, from left to right in the order in which they run.
type graph struct {
	Width, Height int
	Nodes         []node
	Edges         []edge
	Omitted       int
}

type node struct {
	Name, Mark, Words   string
	Needs               []string
	X, Y, Width, Height int
	Selected            bool
}

type edge struct{ Path, Arrow string }

// needsGraph is nil for a job that stands alone.
func needsGraph(jobs []cluster.JobStatus, name string) *graph {
	byName, needs, neededBy := map[string]*cluster.JobStatus{}, map[string][]string{}, map[string][]string{}
	for i := range jobs {
		j := &jobs[i]
		byName[j.Name], needs[j.Name] = j, j.Needs
		for _, need := range j.Needs {
			neededBy[need] = append(neededBy[need], j.Name)
		}
	}
	distance := reach(name, needs)
	maps.Copy(distance, reach(name, neededBy))
	if len(distance) == 1 {
		return nil
	}
	nearest := slices.SortedFunc(maps.Keys(distance), func(a, b string) int { return cmp.Or(distance[a]-distance[b], cmp.Compare(a, b)) })
	shown := nearest[:min(len(nearest), graphNodes)]
	g := &graph{Omitted: len(nearest) - len(shown)}
	columns := layers(shown, needs)
	for _, column := range columns {
		g.Height = max(g.Height, len(column)*(nodeHeight+rowGap)-rowGap)
	}
	g.Width = len(columns)*(nodeWidth+columnGap) - columnGap
	for x, column := range columns {
		top := (g.Height - len(column)*(nodeHeight+rowGap) + rowGap) / 2
		for y, job := range column {
			n := newNode(job, byName[job])
			n.X, n.Y, n.Selected = x*(nodeWidth+columnGap), top+y*(nodeHeight+rowGap), job == name
			for _, from := range g.Nodes {
				if slices.Contains(n.Needs, from.Name) {
					g.Edges = append(g.Edges, connect(from, n))
				}
			}
			g.Nodes = append(g.Nodes, n)
		}
	}
	return g
}

// reach gives the number of links from start to every job that they lead to.
func reach(start string, links map[string][]string) map[string]int {
	distance := map[string]int{start: 0}
	for queue := []string{start}; len(queue) > 0; queue = queue[1:] {
		for _, next := range links[queue[0]] {
			if _, seen := distance[next]; !seen {
				distance[next], queue = distance[queue[0]]+1, append(queue, next)
			}
		}
	}
	return distance
}

// layers puts each job in the first column that is after all that it needs.
func layers(names []string, needs map[string][]string) (columns [][]string) {
	left := slices.Sorted(slices.Values(names))
	for len(left) > 0 {
		ready := slices.DeleteFunc(slices.Clone(left), func(job string) bool {
			return slices.ContainsFunc(needs[job], func(need string) bool { return slices.Contains(left, need) })
		})
		if len(ready) == 0 {
			return append(columns, left) // hosts whose files differ can make a cycle between them
		}
		columns, left = append(columns, ready), slices.DeleteFunc(left, func(job string) bool { return slices.Contains(ready, job) })
	}
	return columns
}

func newNode(name string, j *cluster.JobStatus) node {
	n := node{Name: name, Mark: "warning", Words: "no such job", Width: nodeWidth, Height: nodeHeight}
	if j != nil {
		n.Mark, n.Words, n.Needs = jobMark(j), markWords(jobMark(j)), j.Needs
	}
	return n
}

// connect keeps a long edge level until the last gap, so that it runs into its own job alone.
func connect(from, to node) edge {
	x, y := to.X-1, to.Y+nodeHeight/2
	level, bend := from.Y+nodeHeight/2, to.X-columnGap/2
	return edge{
		Path:  fmt.Sprintf("M%d %dH%dC%d %d %d %d %d %d", from.X+nodeWidth, level, to.X-columnGap, bend, level, bend, y, x-6, y),
		Arrow: fmt.Sprintf("M%d %dl-7 -4v8z", x, y),
	}
}
