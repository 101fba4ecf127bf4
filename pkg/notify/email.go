package notify

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"

	"github.com/wneessen/go-mail"
)

const implicitTLSPort = 465

func (e *Email) send(ctx context.Context, m Message) *failure {
	letter := mail.NewMsg(mail.WithNoDefaultUserAgent())
	if err := errors.Join(letter.From(e.From), letter.To(e.To...)); err != nil {
		return failed(err)
	}
	letter.Subject(m.Summary())
	letter.SetDateWithValue(m.Time)
	letter.SetMessageIDWithValue(url.QueryEscape(m.ID) + "@ejd.invalid")
	letter.SetGenHeader("Auto-Submitted", "auto-generated")
	letter.SetBodyString(mail.TypeTextPlain, m.plainText()+"\n")

	client, err := e.client(ctx)
	if err != nil {
		return failed(err)
	}
	// Once the server has taken the mail, a failed goodbye must not send it again.
	if err = client.DialAndSendWithContext(ctx, letter); err == nil || letter.IsDelivered() {
		return nil
	}
	refusal, ok := errors.AsType[*mail.SendError](err)
	return &failure{reason: err.Error(), refused: ok && refusal.Reason == mail.ErrSMTPDataClose && refusal.ErrorCode() >= 500}
}

// client makes a client whose connection is closed when ctx ends, which the
// library heeds only while it dials.
func (e *Email) client(ctx context.Context) (*mail.Client, error) {
	host, port, err := e.hostPort()
	if err != nil {
		return nil, err
	}
	secure, err := e.tlsConfig(host)
	if err != nil {
		return nil, err
	}
	dial := (&net.Dialer{}).DialContext
	options := []mail.Option{mail.WithTLSConfig(secure), mail.WithTimeout(attemptTimeout), mail.WithoutNoop()}
	switch {
	case e.TLS == tlsImplicit || (e.TLS == "" && port == implicitTLSPort):
		dial = (&tls.Dialer{Config: secure}).DialContext
		options = append(options, mail.WithSSL())
	case e.TLS == tlsNone:
		options = append(options, mail.WithTLSPolicy(mail.NoTLS))
	default:
		options = append(options, mail.WithTLSPolicy(mail.TLSMandatory))
	}
	if e.Username != "" {
		options = append(options, mail.WithUsername(e.Username), mail.WithPassword(e.Password),
			mail.WithOpportunisticSMTPAuth(mail.SMTPAuthPlain, mail.SMTPAuthLogin))
	}
	return mail.NewClient(host, append(options, mail.WithPort(port),
		mail.WithDialContextFunc(func(dialing context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(dialing, network, address)
			if err == nil {
				context.AfterFunc(ctx, func() { _ = conn.Close() })
			}
			return conn, err
		}))...)
}

func (e *Email) tlsConfig(host string) (*tls.Config, error) {
	config := &tls.Config{ServerName: host, MinVersion: tls.VersionTLS12}
	if e.CAFile == "" {
		return config, nil
	}
	certificates, err := os.ReadFile(e.CAFile)
	if err != nil {
		return nil, fmt.Errorf("email.ca_file: %w", err)
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM(certificates) {
		return nil, fmt.Errorf("email.ca_file: %s holds no certificate in PEM form", e.CAFile)
	}
	return config, nil
}
