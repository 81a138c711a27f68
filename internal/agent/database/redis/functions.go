package redis

import (
	"fmt"

	redigo "github.com/gomodule/redigo/redis"
)

// hasFunctions reports whether the server has function libraries. It is false if the server is too old for functions, or refuses to list them.
func (c *conn) hasFunctions() (bool, error) {
	libraries, err := redigo.Values(c.do("FUNCTION", "LIST"))
	return len(libraries) > 0, unlessRefused(err)
}

// checkFunctions checks that the user may run FUNCTION RESTORE, by sending an empty payload.
// A server that objects to the payload, or is out of memory, has allowed the command.
func (r *restore) checkFunctions() error {
	if !r.whole() || r.wanted.functions == nil {
		return nil
	}
	if err := r.exec("FUNCTION", "RESTORE", ""); err != nil && !refusedWith(err, "payload") && !refusedWith(err, "OOM") {
		return fmt.Errorf("the server refuses the backup's functions (%w)", err)
	}
	return nil
}

func (r *restore) replaceFunctions() (err error) {
	if !r.whole() {
		return nil
	}
	if r.wanted.functions != nil {
		err = r.exec("FUNCTION", "RESTORE", r.wanted.functions, "FLUSH")
	} else if exist, listErr := r.hasFunctions(); exist {
		err = r.exec("FUNCTION", "FLUSH")
	} else {
		err = listErr
	}
	if err != nil {
		return fmt.Errorf("the server does not replace its functions (%w)", err)
	}
	return nil
}
