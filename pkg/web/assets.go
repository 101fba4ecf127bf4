package web

import (
	"embed"
	"hash/fnv"
	"html/template"
	"io/fs"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"ejd/pkg/display"
)

//go:embed templates static
var files embed.FS

// assets are the templates and the static files of this binary.
type assets struct {
	pages map[string]*template.Template
	// version is a digest of the static files. It is part of their address, so browsers may keep them for good.
	version string
}

// loadAssets can fail only by a mistake in the embedded files, which any test shows.
func loadAssets() *assets {
	a := &assets{pages: map[string]*template.Template{}}
	functions := template.FuncMap{
		"clean": display.Clean, "relative": display.Relative, "span": display.Span, "list": display.List,
		"comma": comma, "count": count, "phrases": phrases, "jobURL": jobURL, "runURL": runURL, "orderURL": orderURL,
		"stamp": stamp, "outcome": outcome, "percent": func(share float64) string { return strconv.FormatFloat(100*share, 'f', 2, 64) + "%" },
	}
	for _, name := range []string{"overview", "jobs", "job", "agents", "error"} {
		a.pages[name] = template.Must(template.New("layout.html").Funcs(functions).ParseFS(files,
			"templates/layout.html", "templates/parts.html", "templates/"+name+".html"))
	}
	digest := fnv.New64a()
	names, _ := fs.Glob(files, "static/*")
	for _, name := range names {
		data, _ := files.ReadFile(name)
		digest.Write(data)
	}
	a.version = strconv.FormatUint(digest.Sum64(), 36)
	return a
}

func (a *assets) serve(w http.ResponseWriter, r *http.Request) {
	if r.PathValue("version") != a.version {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("Cache-Control", "private, max-age=31536000, immutable")
	http.ServeFileFS(w, r, files, "static/"+r.PathValue("file"))
}

func comma(n int) string { return humanize.Comma(int64(n)) }

// count is display.Count with thousands set apart.
func count(n int, noun string) string {
	_, nouns, _ := strings.Cut(display.Count(n, noun), " ")
	return comma(n) + " " + nouns
}

// stamp gives a time in its own zone, which is the job's.
func stamp(t time.Time) string {
	return strings.Replace(t.Format("2 Jan 2006, 15:04:05 Z07:00"), "Z", "UTC", 1)
}

type phrase struct {
	Text string
	Code bool
}

// phrases picks out the commands that messages put in backquotes.
func phrases(message string) []phrase {
	pieces := strings.Split(display.Clean(message), "`")
	if len(pieces)%2 == 0 {
		return []phrase{{Text: display.Clean(message)}}
	}
	list := make([]phrase, len(pieces))
	for i, text := range pieces {
		list[i] = phrase{Text: text, Code: i%2 == 1}
	}
	return list
}
