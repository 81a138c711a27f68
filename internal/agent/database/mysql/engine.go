// Package mysql is the engine for MySQL and MariaDB. docs/mysql.md describes its behaviour.
//
// A backup passes the vendor's dump through a scanner, which counts the rows and checks that nothing is left out.
// A restore loads the tables into a staging database, rehearses the other objects there, and swaps the tables with one RENAME.
package mysql

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"

	driver "github.com/go-sql-driver/mysql"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/base/errs"
)

// Engine implements database.Engine.
type Engine struct{}

// Login prefers the administrator to the application's account.
func (Engine) Login(run *database.Run) database.Login {
	login := run.ChooseLogin(database.Login{Password: run.Env["MYSQL_PWD"]},
		database.Login{
			User:     cmp.Or(run.Getenv("MARIADB_ROOT_USER", "MYSQL_ROOT_USER"), "root"),
			Password: run.Getenv("MARIADB_ROOT_PASSWORD", "MYSQL_ROOT_PASSWORD"),
		},
		database.Login{User: cmp.Or(run.Getenv("MARIADB_USER", "MYSQL_USER"), "root"), Password: run.Getenv("MARIADB_PASSWORD", "MYSQL_PASSWORD")})
	login.User = cmp.Or(login.User, "root")
	return login
}

// Connect logs in over TCP.
func (Engine) Connect(ctx context.Context, run *database.Run, host string) (database.Server, error) {
	config := newConfig("tcp", net.JoinHostPort(host, run.Port), run.Login)
	var err error
	if config.TLS, err = tlsConfig(run.Options, host); err != nil {
		return nil, err
	}
	config.AllowFallbackToPlaintext = run.Options.TLS == ""
	s, err := open(ctx, run, config)
	switch {
	case errors.Is(err, driver.ErrNoTLS):
		return nil, fmt.Errorf("the server offers no TLS; turn it on there, or leave out --option tls=%s", run.Options.TLS)
	case errors.Is(err, driver.ErrInvalidConn), errors.Is(err, io.EOF): // a proxy with no server behind it hangs up
		return nil, fmt.Errorf("%w, or has hung up (%w)", database.ErrStarting, err)
	case err != nil:
		return nil, err
	}
	if err := s.readRole(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func tlsConfig(options database.Options, host string) (*tls.Config, error) {
	if options.TLS == database.TLSDisable {
		return nil, nil
	}
	config := &tls.Config{ServerName: host, InsecureSkipVerify: options.TLS != database.TLSVerify}
	if options.CAFile == "" {
		return config, nil
	}
	pem, err := os.ReadFile(options.CAFile)
	if err != nil {
		return nil, errs.New(errs.Invalid, "cannot read the option caFile (%v); give a path that the worker can read", err)
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM(pem) {
		return nil, errs.New(errs.Invalid, "%s holds no certificate; give the option caFile a file in PEM format", options.CAFile)
	}
	return config, nil
}

// flavor is a kind of server. One flavor's tools get the other's generated columns, collations and accounts wrong.
type flavor string

const (
	mariaDB flavor = "MariaDB"
	mySQL   flavor = "MySQL"
)

// flavorOf returns the flavor that the version string of a server or of a program indicates.
func flavorOf(version string) flavor {
	if strings.Contains(version, string(mariaDB)) {
		return mariaDB
	}
	return mySQL
}
