package standalone_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"belay.dev/belay/charts"
	"belay.dev/belay/internal/report/webhook"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/localapi"
)

func TestMetricsAndWebhooksOfRealRuns(t *testing.T) {
	testkit.Slow(t)
	m := newMachine(t).withRepository().withScratch()
	var heard sync.Map
	hooks := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var event webhook.Event
		_ = json.NewDecoder(r.Body).Decode(&event)
		heard.Store(r.URL.Path+" "+event.Outcome+" "+event.Reason, true)
	}))
	defer hooks.Close()
	hear := func(call string) {
		testkit.Eventually(t, "the webhook hears "+call, func() bool { _, found := heard.Load(call); return found })
	}
	address := "127.0.0.1:" + testkit.FreePort(t)
	scrape := func(series ...string) (text string) {
		for _, wanted := range series {
			testkit.Eventually(t, "there is "+wanted, func() bool {
				_, text = testkit.Fetch(t, http.MethodGet, "http://"+address+"/metrics")
				return regexp.MustCompile(`(?m)^` + wanted).MatchString(text)
			})
		}
		return text
	}
	m.StartBelay("serve", "--metrics-address", address).AwaitServing()
	scrape(`belay_up 1`, `belay_runs_total{outcome="failed",task="backup"} 0`)

	m.Write("data/noise", testkit.Noise(1, 300_000))
	m.Belay("repository", "create", "main", "--url", repo).OK()
	m.Belay("repository", "create", "second", "--url", "./second").OK()
	m.Write("schedule.yaml", `{apiVersion: belay.dev/v1alpha1, kind: Schedule, metadata: {name: often}, spec: {schedule: '@every 3s', maxAge: 1h, copies: [{repository: second}],
  webhooks: {onSuccess: {url: '`+hooks.URL+`/ping'}, onFailure: {url: '`+hooks.URL+`/fail'}}, action: {name: backup, blueprint: files, repository: main, object: {kind: Path, name: `+m.Path("data")+`}}}}`)
	m.Belay("apply", "-f", "schedule.yaml").OK()
	localapi.InstallModule(m.Machine, "shop", "Warning", "")
	hear("/ping success ")
	m.drill().OK()
	text := scrape(`belay_runs_total{outcome="complete",task="backup"} [1-9]`, `belay_processed_bytes_total{task="backup"} [1-9]`, `belay_queue_wait_seconds_count{kind="Module"} 1`,
		`belay_operation_duration_seconds_count{kind="Module",outcome="complete"} 1`, `belay_last_good_backup_bytes{.*/data".*} 300000`, `belay_drill_failed{.*} 0`,
		`belay_rule_firings_total{controller="schedule",rule="CallWebhook"}`, `belay_module_manifest_state{module="shop",namespace="default",state="Ready"} 1`,
		`belay_module_state{module="shop",namespace="default",state="Warning"} 1`)

	t.Log("each metric that the alerts or Grafana use exists, and no label names a run")
	for _, file := range []string{"alerts.yaml", "grafana.json"} {
		content, err := charts.Files.ReadFile("belay/monitoring/" + file)
		testkit.Must(t, err)
		used := regexp.MustCompile(`belay_\w+`).FindAllString(string(content), -1)
		equal(t, len(used) > 5, true)
		equal(t, slices.DeleteFunc(used, func(name string) bool {
			ofOtherTests := []string{"belay_schedule_data_at_risk_seconds", "belay_repository_locked", "belay_policy_ready"}
			return slices.Contains(ofOtherTests, name) || strings.Contains(text, "\n"+name+"{") || strings.Contains(text, "\n"+name+" ")
		}), []string{})
	}
	equal(t, strings.Contains(text, "often-2"), false)

	t.Log("a run into a damaged repository is not reported as good")
	m.Damage(m.Packs(repo)[0])
	m.drill().Exits(1)
	text = scrape(`belay_repository_damaged{namespace="default",repository="main"} 1`, `belay_drill_failed{.*} 1`)
	equal(t, strings.Contains(text, "\nbelay_last_good_backup_age_seconds"), false)
	hear("/fail failure Suspect")
}
