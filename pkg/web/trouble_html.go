package web

import (
	"strings"

	g "maragu.dev/gomponents"
	c "maragu.dev/gomponents/components"
	h "maragu.dev/gomponents/html"
)

func (t trouble) html() g.Node {
	if len(t.Open) == 0 && !t.Partial {
		return nil
	}
	const cutOff = "The registry is out of reach, so this page shows only what one agent knows."
	return h.Section(h.ID("problems"), c.Classes{"card": true, "notices": true, "grave": t.grave()},
		g.If(len(t.Open) > 0, h.H2(g.Text(t.headline()))),
		h.Ul(
			g.If(t.Partial, h.Li(icon("warning"), h.Span(h.Class("text"), g.Text(cutOff)))),
			g.Map(t.Open, notice.html),
		),
		g.If(len(t.Folded) > 0, h.Details(
			h.Summary(g.Textf("%d more", len(t.Folded))),
			h.Ul(g.Map(t.Folded, notice.html)),
			g.If(t.Unlisted > 0, h.P(message("`ejd status` lists the other "+comma(t.Unlisted)+"."))),
		)),
	)
}

func (t trouble) grave() bool { return t.Problems > 0 || t.Partial }

func (t trouble) headline() string {
	var counts []string
	if t.Problems > 0 {
		counts = append(counts, count(t.Problems, "problem"))
	}
	if t.Notes > 0 {
		counts = append(counts, count(t.Notes, "note"))
	}
	return strings.Join(counts, " and ")
}

func (n notice) html() g.Node {
	sign := icon("warning", spoken("problem"))
	if n.Note {
		sign = icon("note", spoken("note"))
	}
	return h.Li(sign, h.Span(h.Class("text"), message(n.Message)), n.link())
}

func (n notice) link() g.Node {
	switch {
	case n.Job != "":
		return h.A(h.Href(jobURL(n.Job)), g.Text("Open job"))
	case n.Agent != "":
		return h.A(h.Href(agentURL(n.Agent)), g.Text("Open agent"))
	}
	return nil
}
