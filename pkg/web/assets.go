package web

import (
	"embed"
	"hash/fnv"
	"io/fs"
	"net/http"
	"strconv"
)

//go:embed static
var files embed.FS

// staticVersion is a digest of the static files. It is part of their address, so browsers may keep them for good.
func staticVersion() string {
	digest := fnv.New64a()
	// Reading what is embedded cannot fail.
	names, _ := fs.Glob(files, "static/*")
	for _, name := range names {
		data, _ := files.ReadFile(name)
		digest.Write(data)
	}
	return strconv.FormatUint(digest.Sum64(), 36)
}

func (s *site) static(w http.ResponseWriter, r *http.Request) {
	if r.PathValue("version") != s.version() {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("Cache-Control", "private, max-age=31536000, immutable")
	http.ServeFileFS(w, r, files, "static/"+r.PathValue("file"))
}
