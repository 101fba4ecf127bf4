package notify

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/http/httptest"
	"net/mail"
	"net/textproto"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// mailServer speaks as much SMTP as one delivery takes, and hangs up without a goodbye.
type mailServer struct {
	mode      string // as Email.TLS
	mechanism string // PLAIN or LOGIN; empty: no password is asked
	verdict   string // on the mail itself

	secure     *tls.Config
	recipients []string
	mail       string
	sawAuth    bool
}

// deliver sends m to the server, with a fitting configuration as changed.
func (s *mailServer) deliver(t *testing.T, m Message, change func(*Email)) *failure {
	borrowed := httptest.NewTLSServer(nil) // for its certificate, which is good for 127.0.0.1
	borrowed.Close()
	s.secure = &tls.Config{Certificates: borrowed.TLS.Certificates}
	caFile := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: borrowed.Certificate().Raw}), 0o600))

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	var serving sync.WaitGroup
	defer serving.Wait()
	defer listener.Close()
	serving.Go(func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			s.talk(conn)
		}
	})
	e := &Email{Server: listener.Addr().String(), From: "ejd@example.org", To: []string{"a@example.org", "B <b@example.org>"}, TLS: s.mode, CAFile: caFile}
	if s.mechanism != "" {
		e.Username, e.Password = "ejd", "s3cr3t"
	}
	if change != nil {
		change(e)
	}
	return attempt(t.Context(), Config{Email: e}, m.prepared(nil))
}

func (s *mailServer) talk(conn net.Conn) {
	encrypted, signedIn := s.mode == tlsImplicit, s.mechanism == ""
	if encrypted {
		conn = tls.Server(conn, s.secure)
	}
	text := textproto.NewConn(conn)
	ask := func(reply string) string {
		_ = text.PrintfLine("%s", reply) // a broken connection reads as an empty line
		line, _ := text.ReadLine()
		return line
	}
	decoded := func(text string) string {
		data, _ := base64.StdEncoding.DecodeString(text)
		return string(data)
	}
	for reply := "220 ready"; ; {
		verb, rest, _ := strings.Cut(ask(reply), " ")
		reply = "250 ok"
		switch verb {
		case "EHLO":
			if s.mode == tlsStart && !encrypted {
				reply = "250-hello\r\n250 STARTTLS"
			} else if s.mechanism != "" {
				reply = "250-hello\r\n250 AUTH " + s.mechanism
			}
		case "STARTTLS":
			_ = text.PrintfLine("220 go on")
			text, encrypted = textproto.NewConn(tls.Server(conn, s.secure)), true
			_, _ = text.ReadLine() // its second EHLO
			reply = "250-hello\r\n250 AUTH " + s.mechanism
		case "AUTH":
			given := decoded(strings.TrimPrefix(rest, "PLAIN "))
			if rest == "LOGIN" {
				given = "\x00" + decoded(ask("334 VXNlcm5hbWU6")) + "\x00" + decoded(ask("334 UGFzc3dvcmQ6"))
			}
			s.sawAuth, reply = true, fmt.Sprintf("535 wrong password %q", given)
			if signedIn = given == "\x00ejd\x00s3cr3t"; signedIn {
				reply = "235 welcome"
			}
		case "MAIL":
			if !signedIn {
				reply = "530 sign in first"
			}
		case "RCPT":
			s.recipients = append(s.recipients, rest)
		case "DATA":
			_ = text.PrintfLine("354 go on")
			data, _ := text.ReadDotBytes()
			s.mail = string(data)
			_ = text.PrintfLine("%s", s.verdict)
			return
		default:
			return
		}
	}
}

func TestEmailArrivesAndOutputAddsNoHeader(t *testing.T) {
	for _, server := range []*mailServer{{mode: tlsStart, mechanism: "PLAIN"}, {mode: tlsImplicit, mechanism: "LOGIN"}, {mode: tlsNone}} {
		m := failedRun(1, "错误\r\n.\r\nBcc: c@example.org\r\nlast")
		m.Job, server.verdict = "备份\r\nBcc: d@example.org", "250 queued"
		if f := server.deliver(t, m, nil); f != nil {
			t.Fatal(server.mode, f.reason)
		}
		expect(t, "recipients", server.recipients, []string{"TO:<a@example.org>", "TO:<b@example.org>"})
		letter, err := mail.ReadMessage(strings.NewReader(server.mail))
		must(t, err)
		subject, err := new(mime.WordDecoder).DecodeHeader(letter.Header.Get("Subject"))
		must(t, err)
		expect(t, "subject", subject, "[ejd] 备份 Bcc: d@example.org failed on 1 of 2 shards")
		expect(t, "Bcc", letter.Header.Get("Bcc"), "")
		body, err := io.ReadAll(quotedprintable.NewReader(letter.Body))
		must(t, err)
		contains(t, string(body), "错误\n.\nBcc: c@example.org\nlast\nSee: ejd logs")
	}
}

func TestEmailFailures(t *testing.T) {
	for _, c := range []struct {
		server           mailServer
		change           func(*Email)
		want             string
		sawAuth, refused bool
	}{
		{mailServer{mode: tlsStart}, func(e *Email) { e.Password = "s3cr3t-old" }, "535", true, false},
		{mailServer{mode: tlsNone}, func(e *Email) { e.TLS = "" }, "STARTTLS", false, false},
		{mailServer{mode: tlsImplicit}, func(e *Email) { e.CAFile = "" }, "certificate", false, false},
		{mailServer{mode: tlsStart}, func(e *Email) { e.CAFile = os.DevNull }, "holds no certificate", false, false},
		{mailServer{mode: tlsStart, verdict: "451 try later"}, nil, "try later", true, false},
		{mailServer{mode: tlsStart, verdict: "554 looks like spam"}, nil, "looks like spam", true, true},
	} {
		c.server.mechanism = "PLAIN"
		f := c.server.deliver(t, Message{Event: Test}, c.change)
		if f == nil {
			t.Fatalf("%s: no failure", c.want)
		}
		contains(t, f.reason, c.want)
		lacks(t, f.reason, "s3cr3t")
		expect(t, c.want+": the password was sent", c.server.sawAuth, c.sawAuth)
		expect(t, c.want+": refused", f.refused, c.refused)
	}
}

func TestSilentMailServerIsLeftWhenTheContextEnds(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error)
	c := Config{Email: &Email{Server: listener.Addr().String(), From: "a@example.org", To: []string{"b@example.org"}}}
	go func() { ended <- Deliver(ctx, "ops", c, Message{Event: Test}) }()
	conn, err := listener.Accept()
	must(t, err)
	defer conn.Close()
	text := textproto.NewConn(conn)
	must(t, text.PrintfLine("220 ready"))
	_, err = text.ReadLine()
	must(t, err)
	cancel()
	contains(t, fmt.Sprint(<-ended), "closed network connection")
}
