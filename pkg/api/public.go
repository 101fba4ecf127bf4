package api

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"ejd/pkg/cluster"
)

const (
	signInPath = "/signin"
	signInTime = 30 * 24 * time.Hour
)

// publicHandler leaves /healthz and /metrics open, and asks for the token for all else.
func (s *Server) publicHandler(operators http.Handler) http.Handler {
	private := http.NewServeMux()
	private.Handle("/api/", operators)
	if s.options.Pages != nil {
		private.Handle("/", limited(s.options.Pages(s.cluster), questionTime, maxOrder))
	}
	mux := http.NewServeMux()
	mux.Handle("/", s.guard(http.NewCrossOriginProtection().Handler(private)))
	mux.HandleFunc("GET /healthz", s.healthz)
	mux.HandleFunc("GET "+signInPath, s.signIn)
	if s.options.Metrics != nil {
		mux.Handle("GET /metrics", limited(s.options.Metrics, questionTime, maxOrder))
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("X-Frame-Options", "DENY")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

// healthz says why in a fixed word, since an agent's own account names files and servers.
func (s *Server) healthz(w http.ResponseWriter, _ *http.Request) {
	health, status, text := s.agent.Health(), http.StatusServiceUnavailable, "unable to work; see ejd status"
	switch {
	case !health.Joined || !health.Leased:
		text = "out of touch with the registry"
	case health.Skewed:
		text = "the clock is wrong"
	case health.Leaving:
		text = "shutting down"
	case health.Trouble == "":
		status, text = http.StatusOK, "ok"
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(status)
	fmt.Fprintln(w, text)
}

// knownToken is empty until the agent has the secret.
func (s *Server) knownToken() string {
	select {
	case <-s.keys:
		return s.token
	default:
		return ""
	}
}

func (s *Server) accepts(offered string) bool {
	token := s.knownToken()
	return token != "" && subtle.ConstantTimeCompare([]byte(offered), []byte(token)) == 1
}

// cookieName differs between clusters, because browsers share cookies among a host's ports.
func (s *Server) cookieName() string {
	sum := sha256.Sum256([]byte(s.knownToken()))
	return "ejd_" + hex.EncodeToString(sum[:4])
}

func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, offered, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if !strings.EqualFold(scheme, "Bearer") {
			offered = ""
			if cookie, err := r.Cookie(s.cookieName()); err == nil {
				offered = cookie.Value
			}
		}
		if s.accepts(offered) {
			next.ServeHTTP(w, r)
		} else {
			refuse(w, r)
		}
	})
}

func refuse(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("WWW-Authenticate", `Bearer realm="ejd"`)
	if strings.HasPrefix(r.URL.Path, "/api/") {
		writeJSON(w, http.StatusUnauthorized, failure{"send the token as Authorization: Bearer; it is in the address that `ejd dashboard` prints"})
		return
	}
	http.Error(w, "To sign in, run `ejd dashboard` on the agent's host and open the address that it prints.", http.StatusUnauthorized)
}

// signIn trades the token in the address for a cookie, and moves on so that it does not stay in the address bar.
func (s *Server) signIn(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	if !s.accepts(query.Get("token")) {
		refuse(w, r)
		return
	}
	http.SetCookie(w, &http.Cookie{
		Name: s.cookieName(), Value: query.Get("token"), Path: "/", MaxAge: int(signInTime.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: r.Header.Get("X-Forwarded-Proto") == "https",
	})
	http.Redirect(w, r, withinSite(query.Get("next")), http.StatusSeeOther)
}

// withinSite keeps only a path and a query, so that no link can send a browser elsewhere.
func withinSite(next string) string {
	parsed, err := url.Parse(next)
	if err != nil {
		return "/"
	}
	return (&url.URL{Path: "/" + strings.TrimLeft(parsed.Path, `/\`), RawQuery: parsed.RawQuery}).String()
}

func (s *Server) dashboard(context.Context) (string, error) {
	token := s.knownToken()
	switch {
	case s.publicAddress == nil:
		return "", cluster.Errorf(cluster.Refused, "this agent serves no dashboard; set http.listen, say to 127.0.0.1:7420, and restart it")
	case token == "":
		return "", cluster.Errorf(cluster.Refused, "this agent does not have the cluster's secret yet; see `ejd status`")
	}
	address := s.publicAddress.(*net.TCPAddr)
	host := address.IP.String()
	if address.IP.IsUnspecified() {
		host = s.agent.Config().Host
	}
	return "http://" + net.JoinHostPort(host, strconv.Itoa(address.Port)) + signInPath + "?token=" + token, nil
}
