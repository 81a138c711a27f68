package mongodb

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/base/errs"
)

const connectPatience = 20 * time.Second

// endpoint is how the driver and the tools reach one server.
type endpoint struct {
	network, address string
	credential       *options.Credential
	tls              *tls.Config
	// flags give the same connection settings to mongodump and mongorestore. The password is in a file that the flags name.
	flags []string
}

func newEndpoint(run *database.Run, host string) (endpoint, error) {
	at := endpoint{network: "tcp", address: net.JoinHostPort(host, run.Port)}
	if filepath.IsAbs(host) {
		at.network, at.address = "unix", host
	}
	if err := at.secure(run.Options); err != nil {
		return at, err
	}
	return at, at.logIn(run)
}

func (e *endpoint) secure(given database.Options) error {
	certFile := given.All[optionCertFile]
	switch given.TLS {
	case database.TLSRequire:
		e.tls, e.flags = &tls.Config{InsecureSkipVerify: true}, append(e.flags, "--ssl", "--tlsInsecure")
	case database.TLSVerify:
		e.tls, e.flags = &tls.Config{}, append(e.flags, "--ssl")
	default:
		if certFile != "" {
			return errs.New(errs.Invalid, "the option %s would have no effect; add --option tls=verify or tls=require", optionCertFile)
		}
	}
	if given.CAFile != "" {
		authorities, err := os.ReadFile(given.CAFile)
		e.tls.RootCAs = x509.NewCertPool()
		if err == nil && !e.tls.RootCAs.AppendCertsFromPEM(authorities) {
			err = errors.New("it has no certificate")
		}
		if err != nil {
			return errs.New(errs.Invalid, "cannot use the option caFile (%v); name a PEM file where the client runs", err)
		}
		e.flags = append(e.flags, "--sslCAFile="+given.CAFile)
	}
	if certFile != "" {
		pair, err := tls.LoadX509KeyPair(certFile, certFile)
		if err != nil {
			return errs.New(errs.Invalid, "cannot use the option %s (%v); name one PEM file with the certificate and its key", optionCertFile, err)
		}
		e.tls.Certificates, e.flags = []tls.Certificate{pair}, append(e.flags, "--sslPEMKeyFile="+certFile)
	}
	return nil
}

func (e *endpoint) logIn(run *database.Run) error {
	switch {
	case run.Login.User == "":
		return nil
	case run.Login.Password == "":
		return errs.New(errs.Invalid, "there is no password for the user %s; give it with --option secret=NAME or --env MONGO_PASSWORD", run.Login.User)
	}
	e.credential = &options.Credential{Username: run.Login.User, Password: run.Login.Password, AuthSource: authDatabase(run)}
	config := filepath.Join(run.Scratch, "tools.yaml")
	e.flags = append(e.flags, "--username="+run.Login.User, "--authenticationDatabase="+e.credential.AuthSource, "--config="+config)
	text, _ := json.Marshal(map[string]string{"password": run.Login.Password}) // which is YAML too
	return os.WriteFile(config, text, 0o600)
}

func (e endpoint) uri() string {
	host := e.address
	if e.network == "unix" {
		host = strings.ReplaceAll(url.QueryEscape(host), "+", "%20")
	}
	return "mongodb://" + host + "/?directConnection=true&appName=belay"
}

func (e endpoint) connect(ctx context.Context) (*mongo.Client, error) {
	// The driver would keep trying a closed port, and then not say why it has failed.
	probe, err := (&net.Dialer{Timeout: connectPatience}).DialContext(ctx, e.network, e.address)
	if err != nil {
		return nil, err
	}
	_ = probe.Close()
	settings := options.Client().ApplyURI(e.uri()).SetServerSelectionTimeout(connectPatience).
		SetServerMonitoringMode(options.ServerMonitoringModePoll).SetTLSConfig(e.tls)
	if e.credential != nil {
		settings.SetAuth(*e.credential)
	}
	return mongo.Connect(settings)
}

func (e endpoint) tool(ctx context.Context, path string, args ...string) *database.Tool {
	return database.NewTool(ctx, path, append(append([]string{"--uri=" + e.uri()}, e.flags...), args...)...)
}

var (
	toolFailure   = regexp.MustCompile(`(?m)^\S+\tFailed: (.*)$`)
	quotedCommand = regexp.MustCompile(`(?s)(to execute command \{ [^,]*),.*`)
	// quotedData is where the server's messages begin to quote a document.
	quotedData = regexp.MustCompile(`(?s) ?(dup key|keyValue|oplogEntry): .*`)
)

// explain keeps, of a tool's many lines of progress, the one that says why it has failed.
func explain(tool *database.Tool, err error) error {
	err = tool.Explain(err)
	if failure, is := errors.AsType[*database.ToolError](err); is {
		failure.Output = cause(failure.Output)
	}
	return err
}

// brief cuts the command that a refusal quotes down to its name and collection.
func brief(message string) string { return quotedCommand.ReplaceAllString(message, "$1 }") }

func cause(log string) string {
	if found := toolFailure.FindStringSubmatch(log); found != nil {
		log = found[1]
	}
	return quotedData.ReplaceAllString(brief(log), "")
}
