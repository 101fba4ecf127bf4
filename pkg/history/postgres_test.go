package history

import (
	"bytes"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const password = "hunter-2027"

// server is a real PostgreSQL on loopback.
type server struct {
	t        *testing.T
	bin, dir string
	port     int
	user     *syscall.Credential
	process  *exec.Cmd
}

func startServer(t *testing.T) *server {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if path, err := exec.LookPath("initdb"); err == nil {
		found = append(found, path)
	}
	if len(found) == 0 {
		t.Fatal("this test needs PostgreSQL's initdb: apt-get install postgresql")
	}
	// Not t.TempDir, whose parent another user cannot enter.
	dir, err := os.MkdirTemp("", "ejd-postgres-")
	must(t, err)
	p := &server{t: t, bin: filepath.Dir(found[len(found)-1]), dir: dir}
	t.Cleanup(func() { p.stop(); must(t, os.RemoveAll(dir)) })
	if os.Geteuid() == 0 {
		nobody, err := user.Lookup("nobody")
		must(t, err)
		uid, _ := strconv.Atoi(nobody.Uid)
		gid, _ := strconv.Atoi(nobody.Gid)
		p.user = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		must(t, os.Chown(dir, uid, gid))
	}
	must(t, os.WriteFile(filepath.Join(dir, "password"), []byte(password), 0o644))
	// SQL_ASCII is what a host with no locale gets, and the fussiest about JSON.
	initdb := p.command("initdb", "-D", "data", "-U", "ejd", "--pwfile=password", "-A", "scram-sha-256", "--no-sync", "--locale=C", "-E", "SQL_ASCII")
	if out, err := initdb.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	p.port = listener.Addr().(*net.TCPAddr).Port
	must(t, listener.Close())
	p.start()
	return p
}

func (p *server) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(p.bin, name), args...)
	cmd.Dir, cmd.SysProcAttr = p.dir, &syscall.SysProcAttr{Credential: p.user, Pdeathsig: syscall.SIGQUIT}
	return cmd
}

func (p *server) start() {
	p.process = p.command("postgres", "-D", "data", "-h", "127.0.0.1", "-p", strconv.Itoa(p.port), "-k", "", "-F")
	must(p.t, p.process.Start())
	eventually(p.t, "PostgreSQL answers", func() bool { return p.ask("postgres", "SELECT 1") == "1" })
}

func (p *server) stop() {
	if p.process != nil {
		must(p.t, p.process.Process.Signal(syscall.SIGINT))
		must(p.t, p.process.Wait())
		p.process = nil
	}
}

func (p *server) url(database string) string {
	return fmt.Sprintf("postgres://ejd:%s@127.0.0.1:%d/%s?sslmode=disable", password, p.port, database)
}

// ask gives the first value of the answer, or the error.
func (p *server) ask(database, sql string) string {
	conn, err := pgconn.Connect(p.t.Context(), p.url(database))
	if err != nil {
		return err.Error()
	}
	defer conn.Close(p.t.Context())
	result := conn.ExecParams(p.t.Context(), sql, nil, nil, nil, nil).Read()
	if result.Err != nil {
		return result.Err.Error()
	}
	if len(result.Rows) == 0 {
		return ""
	}
	return string(result.Rows[0][0])
}

func (p *server) create(t *testing.T, database, encoding string) string {
	expect(t, "creating", p.ask("postgres", fmt.Sprintf("CREATE DATABASE %s TEMPLATE template0 ENCODING %s", database, encoding)), "")
	return p.url(database)
}

func (p *server) await(t *testing.T, database, selected, want string) {
	t.Helper()
	eventually(t, selected+" is "+want, func() bool { return p.ask(database, "SELECT "+selected+" FROM ejd_history") == want })
}

func TestPostgres(t *testing.T) {
	p := startServer(t)

	t.Run("the agent that ran an attempt amends another's guess", func(t *testing.T) {
		url := p.create(t, "amend", "UTF8")
		one, other := open(t, Options{Postgres: url}), open(t, Options{Postgres: url})
		run(t, one)
		run(t, other)
		const results = "string_agg(result, ' ' ORDER BY shard)"
		save(t, one, attempt("a", 0, 0, "lost"), attempt("a", 0, 1, "failed"), attempt("a", 0, 2, "lost"))
		p.await(t, "amend", results, "lost failed lost")
		save(t, other, attempt("a", 0, 0, "ok"), attempt("a", 0, 1, "lost"))
		save(t, one, attempt("a", 0, 2, "timeout"))
		p.await(t, "amend", results, "ok failed timeout")
		p.await(t, "amend", "concat_ws(' ', agent, exit_code, scheduled_at AT TIME ZONE 'UTC', zone_offset, final)", "web-1 0 2027-02-28 16:00:00 28800 t")
	})

	t.Run("odd bytes and dates hold up nothing", func(t *testing.T) {
		for _, encoding := range []string{"utf8", "sql_ascii"} {
			s := open(t, Options{Postgres: p.create(t, encoding, encoding)})
			odd := attempt("备份", 0, 0, "failed")
			odd.Reason, odd.ScheduledAt = "a\x00b\xffc\u2028');--", time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC)
			save(t, s, odd, attempt("b", 0, 0, "ok"))
			run(t, s)
			p.await(t, encoding, "string_agg(job || ':' || reason, ' ' ORDER BY job)", "b: 备份:a\ufffdb\ufffdc\ufffd');--")
		}
	})

	t.Run("an outage loses no row, whatever pruning wants", func(t *testing.T) {
		url := p.create(t, "outage", "UTF8")
		s := open(t, Options{Postgres: url, Keep: time.Second, MaxSize: 256 << 10, Now: func() time.Time { return at(1000) }})
		stop := run(t, s)
		save(t, s, attempt("a", 0, 0, "ok"))
		p.await(t, "outage", "count(*)", "1")

		p.stop()
		var entries []Saved
		for shard := range 2500 {
			entries = append(entries, attempt("a", 1, shard, "ok"))
		}
		save(t, s, entries...)
		eventually(t, "both are said", func() bool { return hasProblem(s, "not reaching PostgreSQL") && hasProblem(s, "wait for PostgreSQL") })
		stop()
		must(t, s.Close())

		s = open(t, s.options)
		run(t, s)
		p.start()
		p.await(t, "outage", "count(*)", "2501")
		eventually(t, "pruning catches up", func() bool { return len(query(t, s, Query{})) == 0 && len(s.Problems()) == 0 })
	})

	t.Run("a table that was dropped is filled again", func(t *testing.T) {
		s := open(t, Options{Postgres: p.create(t, "dropped", "UTF8")})
		stop := run(t, s)
		save(t, s, attempt("a", 0, 0, "ok"))
		p.await(t, "dropped", "count(*)", "1")
		expect(t, "dropping", p.ask("dropped", "DROP TABLE ejd_history"), "")
		save(t, s, attempt("a", 1, 0, "ok"))
		p.await(t, "dropped", "count(*)", "2")
		stop()

		expect(t, "marking", p.ask("dropped", "COMMENT ON TABLE ejd_history IS 'ejd history, format 2'"), "")
		run(t, s)
		eventually(t, "a newer format is refused", func() bool { return hasProblem(s, "upgrade ejd") })
	})

	t.Run("problems never show the password", func(t *testing.T) {
		url := p.url("postgres")
		for url, want := range map[string]string{
			strings.Replace(url, password, "hunter-wrong", 1):  "password authentication failed",
			strings.Replace(url, password, "12/hunter", 1):     "percent-encode",
			strings.Replace(url, password, "hunter%zz", 1):     "percent-encode",
			strings.Replace(url, "disable", "sometimes", 1):    "cannot be used",
			strings.Replace(url, "/postgres?", "/nowhere?", 1): "does not exist",
			p.create(t, "latin", "LATIN1"):                     "ENCODING UTF8",
		} {
			var log bytes.Buffer
			s := open(t, Options{Postgres: url, Logger: slog.New(slog.NewTextHandler(&log, nil))})
			stop := run(t, s)
			eventually(t, "there is a problem", func() bool { return len(s.Problems()) > 0 })
			stop()
			if said := s.Problems()[0] + log.String(); !strings.Contains(said, want) || strings.Contains(said, "hunter") {
				t.Errorf("want %q and no password in: %s", want, said)
			}
		}
	})
}
