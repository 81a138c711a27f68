package admin

import (
	"context"
	"log/slog"
	"os"
	"runtime/debug"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"belay.dev/belay/internal/app/install"
	"belay.dev/belay/internal/app/operator"
	"belay.dev/belay/internal/app/standalone/daemon"
	"belay.dev/belay/internal/base/proc"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/repo"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/kube/installation"
	"belay.dev/belay/internal/protect/repostate"
)

// NewServeCommand returns `belay serve`.
func NewServeCommand(e *env.Env) *cobra.Command {
	options := daemon.Options{Options: operator.Options{Ambient: repo.AmbientAllowed()}}
	var cluster operator.Cluster
	var override cmdline.Patch
	var maintenanceTimeout cmdline.Duration
	var verbose bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the operator, or with --local the daemon, in the foreground",
		Long: `In a cluster, run the operator, as the chart does. With --local, run the daemon in the
foreground, in place of one that a command started; other commands start one when they
need it, but Schedules fire only under this one.
Stopping either stops no running phase.`,
		Example: "  belay --local serve",
		Args:    cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if options.MaxScheduledRuns < 0 {
				return cmdline.Usagef("--max-scheduled-runs is below 0; give 0 for no limit")
			}
			if options.ModuleWorkers < 1 {
				return cmdline.Usagef("--module-workers is below 1")
			}
			options.Maintenance.Timeout = maintenanceTimeout.APIValue()
			if err := options.Maintenance.Validate(); err != nil {
				return cmdline.AsUsageError(err)
			}
			if err := e.ResolveMode(); err != nil {
				return err
			}
			level := &slog.LevelVar{}
			if !verbose && !e.InCluster() {
				level.Set(slog.LevelError)
			}
			logger := logr.FromSlogHandler(slog.NewTextHandler(e.ErrOut, &slog.HandlerOptions{Level: level}))
			ctrllog.SetLogger(logger)
			klog.SetLogger(logger)
			cluster.WorkerOverride = []byte(override)
			if e.InCluster() {
				options.Cluster = &cluster
				options.OnDemand = false
				return serveCluster(cmd.Context(), e, options.Options)
			}
			if options.Home, err = e.OpenHome(); err != nil {
				return err
			}
			// The live heap is small and decoding makes much garbage, so this trades little memory for speed.
			if os.Getenv("GOGC") == "" {
				debug.SetGCPercent(200)
			}
			options.Ready = func(address string) { e.Infof("Serving %s on https://%s", options.Home, address) }
			// What the libraries say as they are torn down is noise.
			options.Leaving = func() { level.Set(slog.LevelError + 1) }
			return options.Home.ExplainFull(daemon.Run(cmd.Context(), options))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.InstallationID, "installation-id", "", "take on the `UUID` of a lost installation")
	flags.IntVar(&options.MaxScheduledRuns, "max-scheduled-runs", 10, "how many runs of Schedules, prunes and checks may be under way at once; 0 for no limit")
	flags.IntVar(&options.ModuleWorkers, "module-workers", 8, "how many Modules are rendered and applied at once; one that only waits does not count")
	flags.StringVar(&options.Maintenance.Prune, "prune-schedule", repostate.DefaultSchedule,
		"the random `FORM` by which each repository that a Schedule uses is pruned")
	flags.StringVar(&options.Maintenance.Check, "check-schedule", repostate.DefaultSchedule, "the random `FORM` by which each is checked")
	flags.StringVar(&options.Maintenance.Window, "maintenance-window", "", "keep both to some `HOURS`, such as 22:00-05:00")
	flags.StringVar(&options.Maintenance.TimeZone, "maintenance-time-zone", "UTC", "the `ZONE` of those hours")
	flags.Var(&maintenanceTimeout, "maintenance-timeout", "the time budget of each prune and check (default 24h)")
	flags.StringVar(&options.MetricsAddress, "metrics-address", "", "serve Prometheus metrics on this `ADDRESS`, such as 127.0.0.1:8080")
	flags.BoolVarP(&verbose, "verbose", "v", false, "with --local, log more than errors")
	flags.StringVar(&cluster.Image, "image", "", "in a cluster, the `REF` of Belay's image, for workers")
	flags.StringVar(&cluster.PullPolicy, "image-pull-policy", "IfNotPresent", "the pull `POLICY` for that image")
	flags.Var(&override, "worker-pod-override", "patch the spec of every worker pod, from a file or with YAML in { }")
	flags.Var((*cmdline.Pairs)(&cluster.WorkerLabels), "worker-pod-label", "give every worker pod a label")
	flags.Var((*cmdline.Pairs)(&cluster.WorkerAnnotations), "worker-pod-annotation", "give every worker pod an annotation")
	flags.StringVar(&cluster.ProbeAddress, "probe-address", "", "serve /healthz and /readyz on this `ADDRESS`")
	flags.BoolVar(&options.OnDemand, "on-demand", false, "leave when idle")
	cobra.CheckErr(flags.MarkHidden("on-demand"))
	return cmd
}

func serveCluster(ctx context.Context, e *env.Env, options operator.Options) error {
	if options.Cluster.Image == "" {
		return cmdline.Usagef("in a cluster, workers need Belay's image; give it with --image, or add --local to serve this machine")
	}
	e.SetDefaultNamespace(installation.Namespace)
	options.Cluster.Account = account.Account{Namespace: e.Namespace, Name: install.OperatorAccount}
	if err := e.Connect(ctx); err != nil {
		return err
	}
	controllers, err := operator.New(ctx, e.Cluster, options)
	if err != nil {
		return err
	}
	go proc.BoundGarbage(ctx)
	go proc.ShedWhenQuiet(ctx)
	return controllers.Run(ctx)
}
