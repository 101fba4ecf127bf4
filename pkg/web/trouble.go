package web

import (
	"slices"

	"ejd/pkg/cluster"
)

// How many problems and notes are in sight, and how many more can be unfolded.
const (
	openProblems   = 5
	foldedProblems = 200
)

// trouble is the problems and then the notes, with all but the first few folded away.
type trouble struct {
	Partial         bool
	Problems, Notes int
	Open, Folded    []notice
	Unlisted        int
}

type notice struct {
	cluster.Problem
	Note bool
}

func troubleOf(status *cluster.Status, concerns func(cluster.Problem) bool) trouble {
	t := trouble{Partial: status.Partial}
	var all []notice
	for i, p := range slices.Concat(status.Problems, status.Notes) {
		if !concerns(p) {
			continue
		}
		note := i >= len(status.Problems)
		if all = append(all, notice{p, note}); note {
			t.Notes++
		} else {
			t.Problems++
		}
	}
	listed := all[:min(len(all), openProblems+foldedProblems)]
	open := min(len(listed), openProblems)
	t.Open, t.Folded, t.Unlisted = listed[:open], listed[open:], len(all)-len(listed)
	return t
}
