package k8up

import (
	"maps"
	"slices"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/migrate/conversion"
	"belay.dev/belay/internal/protect/access"
	"belay.dev/belay/internal/storage/restic"
)

// globalSecret is for the user to create, where the password is in the settings of K8up's operator.
const globalSecret = "k8up-global"

// keys are the entries of keysFrom, by name.
type keys map[string]v1alpha1.KeySource

// credentials points a Repository at the Secrets that the job used.
func (j *job) credentials(s *store, location restic.Location) (spec v1alpha1.RepositorySpec) {
	found := keys{}
	envFrom := j.backend.Get("envFrom").Items()
	if container := j.container(); container != nil {
		envFrom = append(container.Get("envFrom").Items(), envFrom...)
	}
	for _, variable := range j.variables() {
		if variable.Get("name").Peek() == "RESTIC_OPTIONS" {
			spec.Options = resticOptions(variable)
		} else {
			j.takeVariable(variable, location, found)
		}
	}
	for _, from := range envFrom {
		spec.EnvFrom = append(spec.EnvFrom, conversion.Merged[v1alpha1.EnvSource](from))
		from.Notef("only RESTIC_PASSWORD and restic's variables for this backend are read from it; " +
			"if it has K8up's KEEP_ rules, RESTIC_OPTIONS or the paths of certificates and key files, add their like to retention, options or keysFrom")
	}
	password, field := j.backend.Get("repoPasswordSecretRef"), j.backend.Get(s.name)
	found.fromSecret(v1alpha1.SecretKeyPassword, password)
	var lacking []string
	for _, ref := range slices.Sorted(maps.Keys(s.keys)) {
		found.fromSecret(s.keys[ref], field.Get(ref))
		if !found.has(s.keys[ref]) {
			lacking = append(lacking, s.keys[ref])
		}
	}
	j.takeTLS(found)

	switch {
	case found.has(v1alpha1.SecretKeyPassword):
	case len(envFrom) > 0:
		password.Notef("there is none, so the password is %s of envFrom; if K8up's operator supplied it, put it into a Secret and name that here",
			access.PasswordVariable)
	default:
		spec.SecretRef.Name = globalSecret
		password.Notef("there is none, so K8up used its operator's global password; create the Secret %s with that under the key password", globalSecret)
	}
	if s.name == "swift" {
		lacking = []string{"the OS_ or ST_ variables"}
	}
	if len(lacking) > 0 && (len(envFrom) == 0 || s.name == "rest") {
		field.Notef("nothing here gives %s; if the store needs that, add it to the Repository's keysFrom or, for a cloud identity, "+
			"turn on the chart's ambientCredentials",
			strings.Join(lacking, " and "))
		if j.template != nil {
			if account := j.template.Get("spec").Get("serviceAccountName"); !account.Empty() {
				account.Notef("the worker that opens the Repository has another account; " +
					"if this one has the cloud identity, name it in the Repository's serviceAccountName too")
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(found)) {
		key := found[name]
		key.Name = name
		spec.KeysFrom = append(spec.KeysFrom, key)
	}
	return spec
}

func (k keys) has(name string) bool { _, found := k[name]; return found }

func (k keys) fromSecret(name string, ref conversion.Field) {
	if ref.Empty() {
		return
	}
	key := conversion.Merged[v1alpha1.KeyReference](ref)
	if key.Name == "" || key.Key == "" {
		ref.Failf("give both the name of the Secret and its key")
	}
	k[name] = v1alpha1.KeySource{SecretKeyRef: key}
}

func isProxy(name string) bool { return strings.HasSuffix(strings.ToUpper(name), "_PROXY") }

// takeVariable moves a PodConfig's variable into the Repository, since restic gets none from the pod but its proxy.
func (j *job) takeVariable(variable conversion.Field, location restic.Location, found keys) {
	name := variable.Get("name").Peek()
	if i := slices.IndexFunc(tlsFiles, func(file tlsFile) bool { return file.variable == name }); i >= 0 {
		j.takeTLSFile(tlsFiles[i].key, variable, variable.Get("value").Peek(), found)
		return
	}
	if name == access.PasswordVariable {
		name = v1alpha1.SecretKeyPassword
	} else if !location.Uses(name) {
		if !isProxy(name) {
			variable.Dropf("Belay gives restic only the password and the variables of this backend, and K8up's own settings have no effect; remove it")
		}
		return
	}
	from := variable.Get("valueFrom")
	mounted, isFile := v1alpha1.KeySource{}, false
	if slices.Contains(restic.FileVariables, name) {
		mounted, isFile = j.keyAt(variable.Get("value").Peek())
	}
	switch {
	case isFile:
		found[name] = mounted
	case from.Get("secretKeyRef").Given():
		found.fromSecret(name, from.Get("secretKeyRef"))
	case from.Get("configMapKeyRef").Given():
		found[name] = v1alpha1.KeySource{ConfigMapKeyRef: conversion.Merged[v1alpha1.KeyReference](from.Get("configMapKeyRef"))}
	case isProxy(name):
		variable.Notef("the worker that opens the Repository does not get it; set it in the chart's workerPodOverride too")
	default:
		variable.Dropf("a Repository holds no values itself; put it into a Secret, and name that in keysFrom")
	}
	variable.Dismiss()
}

// dropVariables accounts for a PodConfig's variables where the Repository is the user's own.
func (j *job) dropVariables(repository string) {
	const reason = "restic gets its variables from the Repository %s alone; add what it needs there"
	if container := j.container(); container != nil {
		container.Get("envFrom").Dropf(reason, repository)
	}
	for _, variable := range j.variables() {
		if !isProxy(variable.Get("name").Peek()) {
			variable.Dropf(reason, repository)
		}
	}
}

// resticOptions reads K8up's list of restic's extended options.
func resticOptions(variable conversion.Field) map[string]string {
	options := map[string]string{}
	for option := range strings.SplitSeq(variable.Get("value").Peek(), ",") {
		key, value, valid := strings.Cut(strings.TrimSpace(option), "=")
		if !valid {
			variable.Dropf("its value is not written here as key=value,key=value; add each to the Repository's options")
			return nil
		}
		options[key] = value
	}
	variable.Dismiss()
	return options
}

// tlsFile is a file whose path K8up took from a field of tlsOptions or else from a variable, with its name in keysFrom.
type tlsFile struct{ field, variable, key string }

var tlsFiles = []tlsFile{
	{"caCert", "CA_CERT_FILE", v1alpha1.SecretKeyCA},
	{"clientCert", "CLIENT_CERT_FILE", v1alpha1.KeyClientCert},
	{"clientKey", "CLIENT_KEY_FILE", v1alpha1.KeyClientKey},
}

func (j *job) takeTLSFile(name string, from conversion.Field, path string, found keys) {
	if key, mounted := j.keyAt(path); mounted {
		found[name] = key
		from.Dismiss()
	} else {
		from.Dropf("no Secret or ConfigMap in the input is mounted there; add %s to the Repository's keysFrom", name)
	}
}

func (j *job) takeTLS(found keys) {
	options := j.backend.Get("tlsOptions")
	for _, file := range tlsFiles {
		j.takeTLSFile(file.key, options.Get(file.field), options.Get(file.field).Text(), found)
	}
	if found.has(v1alpha1.KeyClientCert) != found.has(v1alpha1.KeyClientKey) {
		options.Failf("a client certificate needs both clientCert and clientKey, each in a mounted Secret; add the other")
	}
	if insecure := j.backend.Get("insecureTLS"); insecure.Bool() {
		insecure.Dropf("Belay always verifies the store's certificate; add its CA to the Repository's keysFrom as ca.crt")
	}
}
