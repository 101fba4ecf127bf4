package web

import (
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"
)

func (t *timeline) html() g.Node {
	return h.Div(h.ID("timeline"), h.Data("shows", "attempt"), h.Role("group"), h.Aria("label", "Timeline by agent"),
		h.Div(h.Class("stretch axis"), decorative(),
			h.Span(h.Title(stamp(t.Start)), g.Text(t.Start.Format(time.TimeOnly))),
			h.SVG(g.Map(t.Ticks, tick.label)),
		),
		g.Map(t.Lanes, t.lane),
		g.If(t.Folded, h.P(h.Class("aside"), g.Text("Only the attempts that went worst or took longest have a row of their own."))),
	)
}

func (t tick) label() g.Node {
	return g.El("text", percent("x", t.At), g.Attr("y", "14"), g.Text(t.Label))
}

func (t tick) rule() g.Node {
	return g.El("line", percent("x1", t.At), percent("x2", t.At), g.Attr("y2", "100%"))
}

func (t *timeline) lane(l lane) g.Node {
	return h.Div(h.Class("lane"), key(l.Agent),
		h.H3(g.Text(l.Agent)),
		h.SVG(h.Class("rules"), decorative(), g.Map(t.Ticks, tick.rule)),
		g.Map(l.Rows, stretch.html),
	)
}

func (s stretch) html() g.Node {
	return h.A(h.Class("stretch "+s.Mark), key(s.Key), g.If(s.URL != "", h.Href(s.URL)), current(s.Selected),
		h.Span(h.Class("label"), icon(s.Mark, spoken(s.Mark)), h.Span(g.Text(s.Label))),
		h.SVG(decorative(), g.El("rect", percent("x", s.From), percent("width", s.Width), h.Height("100%"), g.Attr("rx", "2"))),
		h.Span(h.Class("took"),
			g.Text(s.Took),
			g.Map(s.Notes, func(note string) g.Node { return g.Group{g.Text(" "), bold(note)} }),
		),
	)
}
