package dbserver

import "maps"

// WithRecorded completes an earlier run's options with the host and port that it got from variables.
// A workload's own address is left out, so that it is looked up afresh.
func WithRecorded(options map[string]string, blueprint, server string) map[string]string {
	recorded := Parse(server)
	if server == "" || recorded.IsWorkload() {
		return options
	}
	usual := Engines[blueprint].Complete(Address{}, "")
	complete := map[string]string{}
	if recorded.Host != usual.Host {
		complete[OptionHost] = recorded.Host
	}
	if recorded.Port != usual.Port && recorded.Port != "" {
		complete[OptionPort] = recorded.Port
	}
	maps.Copy(complete, options)
	return complete
}

// WithoutHost returns the options without those that name the server which was backed up.
// A restore to another target must not write to that server.
func WithoutHost(options map[string]string) map[string]string {
	options = maps.Clone(options)
	delete(options, OptionHost)
	delete(options, OptionPod)
	return options
}

// NotOverridden returns an earlier run's options, without its host or its port where the user's settings name one now.
// They would otherwise outrank the user's variables, and an inherited host would outrank the user's pod.
func (e Engine) NotOverridden(inherited map[string]string, now Settings) (map[string]string, error) {
	options := map[string]string{}
	maps.Copy(options, inherited)
	maps.DeleteFunc(options, func(name, _ string) bool { return IsOption(name) })
	maps.Copy(options, now.Options)
	now.Options = options
	given, err := e.Given(now)
	kept := maps.Clone(inherited)
	if given.Host != "" {
		kept = WithoutHost(kept)
	}
	if given.Port != "" {
		delete(kept, OptionPort)
	}
	return kept, err
}
