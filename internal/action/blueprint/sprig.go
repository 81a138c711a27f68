package blueprint

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"

	"belay.dev/belay/internal/action/function/kanister"
	"belay.dev/belay/internal/action/templates"
)

// templateFuncs returns Sprig's functions without the dangerous ones, and Belay's own.
func templateFuncs() template.FuncMap {
	funcs := sprig.TxtFuncMap()
	// These would reach the operator's environment or network, or hold it up.
	for _, name := range []string{"env", "expandenv", "getHostByName", "bcrypt", "htpasswd", "derivePassword"} {
		delete(funcs, name)
	}
	kanister.EmulateSprig2(funcs)
	generate, _ := funcs["genPrivateKey"].(func(string) string)
	funcs["genPrivateKey"] = func(kind string) (string, error) {
		if !slices.Contains([]string{"rsa", "ecdsa", "ed25519"}, kind) {
			return "", fmt.Errorf("there is no key of the type %q; choose rsa, ecdsa or ed25519", kind)
		}
		return generate(kind), nil
	}
	maps.Copy(funcs, templates.Printers())
	funcs["shellQuote"] = func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	return funcs
}

// What one rendering may yield and spend.
const (
	longestRendering = 1 << 20
	mostSpent        = 64 << 20
	// costOfKey is charged for each call of a function that generates a key or a certificate.
	costOfKey = 4 << 20
)

var limits = templates.Limits{
	Budget: mostSpent, CostPerWrite: 64, MaxOutput: longestRendering, Price: price,
	Exceeded: fmt.Errorf("it loops more than a million times, or builds more than %d MiB of values; simplify it", mostSpent>>20),
}

// price has the functions that make much from a number refuse before they allocate it in the operator.
func price(name string, args []reflect.Value) (cost int, known bool) {
	if math.Abs(yield(name, args)) > longestRendering {
		panic(fmt.Sprintf("it would yield more than %d MiB; give it a smaller number", longestRendering>>20))
	}
	if strings.HasPrefix(name, "gen") {
		return costOfKey, true
	}
	return 0, false
}

// yield returns how many items or bytes such a function would make, and zero for any other function.
func yield(name string, args []reflect.Value) float64 {
	number := func(i int) float64 { return float64(args[i].Int()) }
	steps := func(from, to, step int) float64 { return (number(to) - number(from)) / max(math.Abs(number(step)), 1) }
	switch name {
	case "until", "randAlpha", "randAlphaNum", "randAscii", "randNumeric", "randBytes":
		return number(0)
	case "repeat":
		return number(0) * float64(args[1].Len())
	case "indent", "nindent":
		return number(0) * float64(1+strings.Count(args[1].String(), "\n"))
	case "untilStep":
		return steps(0, 1, 2)
	case "seq":
		switch len(args) {
		case 1:
			return number(0)
		case 2:
			return number(1) - number(0)
		case 3:
			return steps(0, 2, 1)
		}
	}
	return 0
}
