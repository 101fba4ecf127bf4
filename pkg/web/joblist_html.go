package web

import (
	"cmp"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"ejd/pkg/display"
)

func jobsPage(t trouble, list *jobList) g.Node {
	return g.Group{heading("Jobs"), t.html(), list.html()}
}

func (l *jobList) html() g.Node {
	return h.Section(h.ID("jobs"), h.Class("card"), h.Aria("label", "Jobs"),
		h.Header(h.Class("tools"),
			l.searchBox(),
			g.If(l.Agent != "", h.A(h.Class("chip"), key("agent"), h.Href(l.EveryAgent), h.Title("Show the jobs of every agent"),
				g.Text("on "+l.Agent+" ×"),
			)),
			h.Nav(h.Class("tabs"), h.Aria("label", "Filter"), g.Map(l.Tabs, tab.html)),
		),
		l.table(),
		l.pager(),
		absences(l.Absent),
	)
}

func (l *jobList) searchBox() g.Node {
	kept := func(name, value string) g.Node {
		return g.If(value != "", h.Input(h.Type("hidden"), h.Name(name), h.Value(value), key(name+" "+value)))
	}
	return h.Form(h.Class("search"), h.Role("search"), h.Action(l.Path),
		h.Input(h.ID("search"), h.Type("search"), h.Name("q"), h.Value(l.Search), h.Placeholder("Search "+count(l.All, "job")),
			h.Aria("label", "Search jobs"), h.Aria("keyshortcuts", "/"), h.AutoComplete("off"), h.SpellCheck("false"),
		),
		h.Kbd(decorative(), g.Text("/")),
		kept("show", l.Show),
		kept("agent", l.Agent),
	)
}

func (t tab) html() g.Node {
	return h.A(h.Href(t.URL), current(t.Selected), g.Text(t.Label+" "), bold(comma(t.Count)))
}

func (l *jobList) table() g.Node {
	switch {
	case len(l.Rows) > 0:
		return h.Table(h.Class("jobs"),
			h.THead(h.Tr(g.Map([]string{"Job", "Recent runs", "State", "Next run"}, columnHead))),
			h.TBody(g.Map(l.Rows, l.row)),
		)
	case l.All > 0:
		return h.Div(h.Class("empty"),
			h.H3(g.Text("No job matches")),
			h.P(g.Text("The search looks at names and descriptions. "), h.A(h.Href(l.Path), g.Attr("data-reload"), g.Text("Show all jobs"))),
		)
	}
	return h.Div(h.Class("empty"),
		h.H3(g.Text("No jobs yet")),
		h.P(message("Save this as `hello.yaml` in the agent’s `jobs_dir`, and it will appear here.")),
		h.Pre(g.Text("schedule: \"@every 10s\"\ncommand: echo hello")),
	)
}

func (l *jobList) row(j jobRow) g.Node {
	return h.Tr(key(j.Name),
		h.Td(h.Class("name"),
			h.A(h.Href(jobURL(j.Name)), h.Title(j.Name), g.Text(j.Name)),
			small(cmp.Or(display.Clean(j.Description), count(j.Total, "shard"))),
		),
		h.Td(h.Class("recent"), h.Span(h.Class("strip"), spoken("Recent runs: "+cmp.Or(j.StripLabel, "none")),
			g.Map(j.Strip, func(c cell) g.Node { return c.html() }),
		)),
		h.Td(h.Class("state"), stateBadge(j.Mark), small(l.activity(j))),
		h.Td(h.Class("next"), l.nextRun(j), h.Small(schedule(j.JobStatus))),
	)
}

// activity is how many shards are running, or else when the last one ended.
func (l *jobList) activity(j jobRow) string {
	switch {
	case j.Running > 0:
		return comma(j.Running) + " of " + comma(j.Total)
	case j.Last != nil:
		return display.Relative(j.Last.EndedAt, l.Now)
	}
	return ""
}

func (l *jobList) nextRun(j jobRow) g.Node {
	if j.Next == nil {
		return h.Span(g.Text("–"))
	}
	return h.Span(h.Title(stamp(*j.Next)), g.Text(display.Relative(*j.Next, l.Now)))
}

func (l *jobList) pager() g.Node {
	if l.Previous == "" && l.Next == "" {
		return nil
	}
	return h.Nav(h.ID("pager"), h.Class("foot"), h.Data("shows", "jobs"), h.Aria("label", "More jobs"),
		h.Span(g.Textf("%s–%s of %s", comma(l.First), comma(l.Last), comma(l.Matches))),
		pageButton("Previous", "prev", l.Previous),
		pageButton("Next", "next", l.Next),
	)
}

func pageButton(label, rel, to string) g.Node {
	target := h.Href(to)
	if to == "" {
		target = g.Group{h.Aria("disabled", "true"), untabbed()}
	}
	return h.A(h.Class("button"), h.Rel(rel), target, g.Text(label))
}
