package web

import (
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"ejd/pkg/display"
)

func (d *grid) html(remarks g.Node) g.Node {
	if d == nil {
		return nil
	}
	return h.Section(h.ID("runs"), h.Class("card"),
		h.Header(
			h.H2(g.Text("Recent runs")),
			g.If(d.Window != "", h.A(h.ID("widen"), h.Class("chip"), h.Href(d.Widen), h.Title("Show all shards"), g.Text("shards "+d.Window+" ×"))),
			legend(),
		),
		h.Div(h.Class("grid"), h.Data("shows", "run"), h.Role("group"),
			h.Aria("label", "Durations, and shards by runs. The arrow keys move between them."),
			d.durations(),
			g.Map(d.Rows, gridRow.html),
			d.times(),
		),
		g.If(d.Banded, h.P(h.Class("foot"), key("banded"), g.Text("Each row shows the worst result among its shards. Choose one to look closer."))),
		remarks,
	)
}

func legend() g.Node {
	marks := []string{"ok", "running", "failed", "timeout", "lost", "stopped", "missed"}
	return h.Ul(h.Class("legend"), h.Aria("label", "Legend"),
		g.Map(marks, func(mark string) g.Node { return h.Li(h.I(h.Class("cell "+mark)), g.Text(mark)) }),
	)
}

func (d *grid) durations() g.Node {
	return h.Div(h.ID("durations"), h.Class("row"),
		h.Span(h.Class("label"), g.Text("Duration"), small("up to "+display.Span(d.Longest))),
		h.Div(h.Class("plot"),
			g.If(d.Median > 0, d.medianLine()),
			h.Div(h.Class("cells"), g.Map(d.Bars, bar.html)),
		),
	)
}

func (d *grid) medianLine() g.Node {
	return h.SVG(h.Class("median"), decorative(),
		g.El("line", g.Attr("x2", "100%"), percent("y1", d.MedianAt), percent("y2", d.MedianAt)),
		g.El("text", g.Attr("x", "100%"), g.Attr("dx", "12"), percent("y", d.MedianAt), g.Attr("dy", "4"),
			g.Text("median "+display.Span(d.Median)),
		),
	)
}

func (b bar) html() g.Node {
	if b.URL == "" {
		return h.I(h.Class("bar"))
	}
	return h.A(h.Class("bar "+b.Mark), key(b.Key), h.Href(b.URL), h.Title(b.Title), current(b.Selected), g.If(!b.Selected && !b.Newest, untabbed()),
		h.SVG(decorative(), g.El("rect", percent("y", b.Top), h.Width("100%"), percent("height", b.Height), g.Attr("rx", "3"))),
	)
}

func (r gridRow) html() g.Node {
	return h.Div(h.Class("row"), key(r.Label),
		r.label(),
		h.Div(h.Class("cells"), g.Map(r.Cells, func(c cell) g.Node { return c.html(key(c.Key)) })),
		g.If(r.Mark != "", r.owner()),
	)
}

func (r gridRow) label() g.Node {
	if r.URL == "" {
		return h.Span(h.Class("label"), g.Text(r.Label))
	}
	return h.A(h.Class("label"), h.Href(r.URL), h.Title("Show only these shards"), g.Text(r.Label))
}

func (r gridRow) owner() g.Node {
	title := r.Mark
	if r.Owner != "" {
		title += ", assigned to " + r.Owner
	}
	return h.Span(h.Class("owner"), h.Title(title), icon(r.Mark, spoken(r.Mark)), h.Span(g.Text(r.Owner)))
}

func (d *grid) times() g.Node {
	return h.Div(h.ID("times"), h.Class("row"), decorative(),
		h.Span(),
		h.Div(h.Class("cells"), g.Map(d.Bars, func(b bar) g.Node { return h.I(g.If(b.Time != "", h.Span(g.Text(b.Time)))) })),
	)
}
