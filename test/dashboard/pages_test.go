//go:build e2e

// Package dashboard_test looks at the dashboard in real Chromium, and at the alert rules with promtool.
package dashboard_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/browser"
	"belay.dev/belay/internal/testkit/cloudkit"
	"belay.dev/belay/internal/testkit/localapi"
)

// fill gives every page something to show, all of it from real runs.
func fill(t *testing.T, m *testkit.Machine) {
	m.PlantRepository("backups")
	m.StartBelay("serve").AwaitServing()
	m.Belay("repository", "create", "main", "--url", "./backups").OK()
	for i := range 4 {
		m.Write(fmt.Sprint("uploads/", i), testkit.Noise(byte(i), (i+2)<<20))
		m.Belay("backup", "uploads", "-r", "main").OK()
	}
	m.Belay("drill", "latest", "--source", "uploads", "-r", "main").OK()
	m.Belay("check", "-r", "main").OK()
	m.Write("more.yaml", `{apiVersion: belay.dev/v1alpha1, kind: Schedule, metadata: {name: nightly}, spec: {schedule: '@daily-random', drill: {schedule: '@weekly-random'},
  action: {name: backup, blueprint: files, repository: main, object: {kind: Path, name: `+m.Path("uploads")+`}}}}
---
{apiVersion: belay.dev/v1alpha1, kind: Blueprint, metadata: {name: wiki}, actions: {backup: {phases: [{name: dump, func: Task, args: {command: [kando, backup-stream, wiki.sql, --, cat, wiki.sql]}}]}}}
---
{apiVersion: belay.dev/v1alpha1, kind: Stack, metadata: {name: platform}, spec: {modules: [{name: search}]}}
---
{apiVersion: belay.dev/v1alpha1, kind: ModuleTemplate, metadata: {name: search}, spec: {moduleName: search, version: 2.1.0, channels: [regular],
  module: {manifests: {inline: [{apiVersion: v1, kind: ConfigMap, metadata: {name: search}}]}}}}`)
	m.Belay("apply", "-f", "more.yaml").OK()
	m.Write("wiki.sql", testkit.Noise(9, 1<<20))
	m.Belay("run", "backup", "-b", "wiki", "-r", "main").OK()
	m.Start("rm", "wiki.sql").End().OK()
	m.Belay("run", "backup", "-b", "wiki", "-r", "main", "--name", "wiki-tuesday").Exits(1)
	localapi.InstallModule(m, "shop", "Error", "No backend is configured. Set spec.backend.")
	m.Write("clouds.yaml", cloudkit.Open(t, cloudkit.NewFake()).CloudsYAML())
	m.Belay("server", "create", "db-1", "--cloud", "lab", "--image", "lab-image", "--flavor", "lab-small", "--network", "private").OK()
	m.Write("go2", "")
	startDump(m, "orders-monday", "-r", "main")
}

func TestEveryPageCanBeRead(t *testing.T) {
	m := testkit.NewMachine(t)
	fill(t, m)
	d, b := m.StartBelay("dashboard", "--port", "0").AwaitDashboard(), browser.Open(t)
	pages := map[string][]string{
		"/":                                 {"2 problems need a person", "8.0 MiB of 12 MiB", "Passed"},
		"/runs":                             {"wiki-tuesday", "CommandFailed"},
		"/runs/default/orders-monday":       {"0/16B3748", "dumping part 3 of 3", "the phase dump to end"},
		"/runs/default/wiki-tuesday":        {"No such file", "belay --local retry wiki-tuesday"},
		"/backups":                          {"14 MiB", "Duration", "marks a backup that failed"},
		"/repositories":                     {"×4", "planned", "Check", "Drill"},
		"/modules":                          {"Manifest state", "Module state", "No backend is configured", "Not reported", "platform"},
		"/servers":                          {"db-1", "lab-small", "Ready"},
		"/explain/module/default/shop":      {"Belay cannot mend it", "Budget spent"},
		"/explain/schedule/default/nightly": {"its next due time"},
	}
	for path, texts := range pages {
		b.Visit(d.At(path))
		b.AwaitText(texts...)
		b.Await("!document.getElementById('reading')")
		b.WantReadable(strings.ReplaceAll("page"+path, "/", "-"))
	}
	b.WantQuiet()
	t.Log("\n" + m.Belay("status").OK().Out + m.Belay("explain", "orders-monday").OK().Out + m.Belay("explain", "server/db-1").OK().Out + m.Belay("explain", "schedule/nightly").OK().Out)

	t.Log("the charts reach further back than the runs")
	m.Write("go3", "")
	m.Belay("wait", "orders-monday").OK()
	m.Belay("delete", "actionsets", "--all").OK()
	b.Visit(d.At("/backups") + "&q=uploads")
	b.Await("document.querySelectorAll('figure rect').length === 8 && !document.querySelector('a[href^=\"/runs/\"]')")
}

func TestAlertRules(t *testing.T) {
	m := testkit.NewMachine(t)
	m.Start("promtool", "test", "rules", filepath.Join(testkit.Root(), "test/dashboard/testdata/alerts_test.yaml")).End().OK("SUCCESS")

	t.Log("and each query of the Grafana dashboard parses")
	rules := "groups:\n- name: panels\n  rules:\n"
	for _, panel := range testkit.Decode[struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}](m.Start("cat", filepath.Join(testkit.Root(), "charts/belay/monitoring/grafana.json")).End()).Panels {
		rules += fmt.Sprintf("  - {record: panel, expr: %q}\n", panel.Targets[0].Expr)
	}
	m.Write("panels.yaml", rules)
	m.Start("promtool", "check", "rules", "--lint=none", "panels.yaml").End().OK("13 rules found")
}
