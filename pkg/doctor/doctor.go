// Package doctor checks whether a host can run its jobs, and says what to do where it cannot.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"ejd/pkg/cluster"
	"ejd/pkg/config"
	"ejd/pkg/daemon"
	"ejd/pkg/display"
	"ejd/pkg/registry"
	"ejd/pkg/secret"
	"ejd/pkg/shard"
	"ejd/pkg/zkreg"
)

// Verdict is how a check came out.
type Verdict string

// The verdicts. Fail is only for what stops a configured job.
const (
	OK   Verdict = "ok"
	Warn Verdict = "warn"
	Fail Verdict = "fail"
)

// Check is one finding.
type Check struct {
	Name    string  `json:"name"`
	Verdict Verdict `json:"verdict"`
	Message string  `json:"message"`
}

// Host is what there is to examine.
type Host struct {
	Config  *config.Config
	Cluster *cluster.Cluster
	Session func() (registry.Session, error)
	Now     func() time.Time
	Agent   *daemon.Agent // nil when none runs here
}

const patience = 2 * time.Second

type examination struct {
	Host
	checks []Check
}

// Examine makes every check. It changes no job and runs no command.
func Examine(ctx context.Context, h Host) []Check {
	e := &examination{Host: h}
	if h.Config.File == "" {
		e.find("configuration", OK, "no file, so the defaults hold")
	} else {
		e.find("configuration", OK, "%s", h.Config.File)
	}
	e.checkAgent(ctx)
	e.checkJobs()
	e.checkSecret()
	if session := e.checkRegistry(ctx); session != nil {
		e.checkClock(ctx, session)
		e.checkPeers(ctx)
		e.checkCluster(ctx)
	}
	e.checkCgroups()
	return e.checks
}

func (e *examination) find(name string, verdict Verdict, format string, args ...any) {
	e.checks = append(e.checks, Check{Name: name, Verdict: verdict, Message: fmt.Sprintf(format, args...)})
}

func (e *examination) clustered() bool { return len(e.Config.ZooKeeper.Servers) > 0 }

func (e *examination) checkAgent(ctx context.Context) {
	if e.Agent == nil {
		e.find("agent", Warn, "none answers at %s; start one with `systemctl start ejd` or `ejd agent`", e.Config.Socket())
	} else if trouble := e.Agent.Review(ctx).Trouble; trouble != "" {
		e.find("agent", Fail, "%s: %s", e.Config.Name, trouble)
	} else {
		e.find("agent", OK, "%s runs as process %d, with its state in %s", e.Config.Name, os.Getpid(), e.Config.StateDir)
	}
}

// checkSecret leaves it to checkRegistry to say whether the secret is the right one.
func (e *examination) checkSecret() {
	_, err := secret.Read(e.Config.SecretFile)
	_, refused := e.Session()
	switch {
	case err == nil:
		e.find("secret", OK, "%s, closed to other users", e.Config.SecretFile)
	case errors.Is(err, fs.ErrNotExist) && errors.Is(refused, daemon.ErrNoCluster) && !e.clustered():
		// Where it will go depends on whether the agent is given servers that this command was not.
		e.find("secret", OK, "none yet; the first agent will make one")
	case errors.Is(err, fs.ErrNotExist) && errors.Is(refused, daemon.ErrNoCluster):
		e.find("secret", OK, "none yet; the first agent will make %s", e.Config.SecretFile)
	case errors.Is(err, fs.ErrNotExist) && (refused == nil || errors.Is(refused, zkreg.ErrUnreachable)):
		e.find("secret", Warn, "%s is missing; unless this host founds the cluster, copy it from another", e.Config.SecretFile)
	default:
		e.find("secret", Fail, "%v", err)
	}
}

func (e *examination) checkRegistry(ctx context.Context) registry.Session {
	name, place := "registry", "embedded, in "+e.Config.StateDir
	if zk := e.Config.ZooKeeper; e.clustered() {
		name, place = "zookeeper", fmt.Sprintf("/%s at %s", zk.Namespace, strings.Join(zk.Servers, ","))
		defer e.checkServers(ctx)
	}
	session, err := e.Session()
	if err == nil {
		bounded, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		// Only a commit proves that the server is part of a quorum.
		_, err = session.Commit(bounded, []registry.Op{{Kind: registry.Check, Path: shard.FormatPath, Version: registry.AnyVersion}})
		if errors.Is(err, registry.ErrUnanswered) {
			err = fmt.Errorf("%s does not answer; see that most of its servers run, and that this host can reach them", place)
		}
	}
	switch {
	case errors.Is(err, daemon.ErrNoCluster):
		e.find(name, OK, "%s; no agent has run there yet", place)
		return nil
	case err != nil:
		e.find(name, Fail, "%v", err)
		return nil
	}
	e.find(name, OK, "%s", place)
	if asked := e.Config.ZooKeeper.SessionTimeout; e.clustered() && e.Agent != nil && session.Timeout() != asked {
		e.find(name, Warn, "it grants sessions of %s, not the %s of session_timeout; see its minSessionTimeout and maxSessionTimeout", session.Timeout(), asked)
	}
	return session
}

func (e *examination) checkServers(ctx context.Context) {
	servers := e.Config.ZooKeeper.Servers
	failures := make([]error, len(servers))
	var dialling sync.WaitGroup
	for i, server := range servers {
		dialling.Go(func() {
			var conn net.Conn
			if conn, failures[i] = (&net.Dialer{Timeout: patience}).DialContext(ctx, "tcp", server); failures[i] == nil {
				conn.Close()
			}
		})
	}
	dialling.Wait()
	for i, err := range failures {
		if err != nil {
			e.find("zookeeper", Warn, "%s takes no connection (%v); start it, or correct zookeeper.servers", servers[i], err)
		}
	}
}

func (e *examination) checkClock(ctx context.Context, session registry.Session) {
	if !e.clustered() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	sent := e.Now()
	results, err := session.Commit(ctx, []registry.Op{{Kind: registry.Set, Path: shard.ClockPath, Version: registry.AnyVersion, Volatile: true}})
	if err != nil {
		e.find("clock", Warn, "cannot read ZooKeeper's: %v", err)
		return
	}
	// ZooKeeper's reading was taken at some moment of the round trip.
	skew, limit := max(sent.Sub(results[0].Time), results[0].Time.Sub(e.Now()), 0), e.Config.MaxClockSkew
	switch {
	case skew > limit:
		e.find("clock", Fail, "%s from ZooKeeper's, past the max_clock_skew of %s, so this host takes no work; run NTP on both", display.Span(skew), limit)
	case skew > limit/5:
		e.find("clock", Warn, "%s from ZooKeeper's, and at %s this host would take no work; run NTP on both", display.Span(skew), limit)
	default:
		e.find("clock", OK, "%s from ZooKeeper's", display.Span(skew))
	}
}

func (e *examination) checkPeers(ctx context.Context) {
	if !e.clustered() {
		return
	}
	contacts, err := e.Cluster.Contacts(ctx)
	if err != nil {
		e.find("peers", Warn, "cannot list them: %v", err)
		return
	}
	answered := 0
	for _, contact := range contacts {
		if contact.Error != "" {
			e.find("peers", Warn, "%s: %s; its jobs run, but their history and output cannot be read from here; check its peer.listen and the firewall", contact.Agent, contact.Error)
			continue
		}
		answered++
		if apart := time.Duration(contact.AheadSeconds * float64(time.Second)).Abs(); apart > e.Config.MaxClockSkew {
			e.find("peers", Warn, "the clock of %s is %s from this host's; run NTP on both", contact.Agent, display.Span(apart))
		}
	}
	if len(contacts) == 0 {
		e.find("peers", OK, "no other agent is online")
	} else if answered > 0 {
		e.find("peers", OK, "%s answered", display.Count(answered, "other agent"))
	}
}

// checkCluster passes on the problems of `ejd status` that no other check covers.
func (e *examination) checkCluster(ctx context.Context) {
	status, err := e.Cluster.Status(ctx, cluster.StatusQuery{Detail: cluster.ProblemsOnly})
	if err != nil {
		e.find("cluster", Warn, "cannot read its status: %v", err)
		return
	}
	if status.Leader == "" && e.Agent == nil {
		return // all of them would only repeat that no agent runs
	}
	for _, problem := range status.Problems {
		switch problem.Kind {
		case cluster.KindStranded, cluster.KindHeld, cluster.KindFuture:
			e.find("cluster", Fail, "%s", problem.Message)
		case cluster.KindSilent, cluster.KindRegistry:
		default:
			if !e.said(strings.TrimPrefix(problem.Message, e.Config.Name+": ")) {
				e.find("cluster", Warn, "%s", problem.Message)
			}
		}
	}
	if len(status.Problems) == 0 {
		online := slices.DeleteFunc(status.Agents, func(a cluster.AgentStatus) bool { return !a.Online })
		e.find("cluster", OK, "%s leads %s", status.Leader, display.Count(len(online), "agent"))
	}
}

func (e *examination) said(text string) bool {
	return slices.ContainsFunc(e.checks, func(c Check) bool { return strings.Contains(c.Message, text) })
}

func (e *examination) checkCgroups() {
	if e.Agent == nil {
		e.find("cgroups", Warn, "only a running agent can tell whether it may use them")
		return
	}
	switch can := e.Agent.Health().Abilities; {
	case !can.Cgroups:
		e.find("cgroups", Warn, "none, so commands are kept in process groups and limits are not enforced: %s", can.Why)
	case !can.Memory || !can.CPU:
		e.find("cgroups", Warn, "each command gets one, but limits are not enforced: %s", can.Why)
	default:
		e.find("cgroups", OK, "each command gets one, with limits on memory and CPU")
	}
}
