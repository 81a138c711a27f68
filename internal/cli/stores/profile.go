package stores

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function/kanister/profile"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/storage/objectstore"
)

type profileOptions struct {
	v1alpha1.Profile
	format cmdline.Format
}

// NewProfileCommand returns `belay create`.
func NewProfileCommand(e *env.Env) *cobra.Command {
	create := &cobra.Command{
		Use: "create", Short: "Store a bucket and its keys as a Profile and a Secret",
		Example: "  belay profile create s3compliant main --bucket backups", Args: cobra.NoArgs, RunE: cmdline.ShowHelp,
	}
	for _, store := range []objectStore{s3Store(), gcsStore(), azureStore()} {
		create.AddCommand(newCreateProfileCommand(e, store))
	}
	cmd := &cobra.Command{
		Use: "profile", Short: "Name a place in an object store, for Kanister's Blueprints",
		Example: "  belay profile create s3compliant main --bucket backups\n  belay get profiles", Args: cobra.NoArgs, RunE: cmdline.ShowHelp,
	}
	cmd.AddCommand(create)
	return cmd
}

func newCreateProfileCommand(e *env.Env, store objectStore) *cobra.Command {
	var o profileOptions
	o.Location.Type = store.location
	cmd := &cobra.Command{
		Use: store.names[0] + " [NAME] --bucket BUCKET", Aliases: store.names[1:], Short: store.short,
		Long:    store.short + ". The keys go into a Secret, which stays when the Profile is deleted.",
		Example: store.example,
		Args:    cobra.MaximumNArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			o.Name = append(args, store.names[0]+"-profile-"+rand.String(5))[0]
			if err := cmp.Or(cmdline.CheckName("a Profile", o.Name), cmdline.RefuseEmpty(cmd, "bucket", "endpoint")); err != nil {
				return err
			}
			secret, err := store.secret(e, &o.Profile)
			if err != nil {
				return err
			}
			return createProfile(cmd.Context(), e, &o, secret)
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&o.Location.Bucket, "bucket", "b", "", "the `NAME` of the bucket or container")
	flags.StringVarP(&o.Location.Endpoint, "endpoint", "e", "", "the `URL` of the server (default: the provider's own)")
	flags.StringVarP(&o.Location.Prefix, "prefix", "p", "", "a `DIRECTORY` in the bucket")
	flags.StringVarP(&o.Location.Region, "region", "r", "", "the bucket's `REGION`")
	flags.BoolVar(&o.SkipSSLVerify, "skip-ssl-verify", false, "accept any certificate from the server")
	for _, key := range store.keys {
		key.bind(cmd)
	}
	o.format.Bind(cmd)
	cobra.CheckErr(cmd.MarkFlagRequired("bucket"))
	return cmd
}

func createProfile(ctx context.Context, e *env.Env, o *profileOptions, secret *corev1.Secret) error {
	stored := &o.Profile
	if err := refuseExisting(ctx, e, stored.Name, &v1alpha1.Profile{}); err != nil {
		return err
	}
	stored.Namespace = e.Namespace
	secret.Namespace = e.Namespace
	secret.Name = "profile-" + stored.Name
	ref, err := profile.SecretOf(stored)
	if err == nil {
		err = checkKeys(profile.Of(stored, secret))
	}
	if err != nil {
		return err
	}
	if err := e.CreateSecret(ctx, secret); err != nil {
		return err
	}
	ref.Name = secret.Name
	if err := e.API.Create(ctx, stored); err != nil {
		return errors.Join(err, e.API.Delete(ctx, secret))
	}
	stored.SetGroupVersionKind(cmdline.KindOf(stored).GroupVersionKind)
	return env.PrintResult(e, o.format, stored, fmt.Sprintf("profile/%s created, with its keys in secret/%s", stored.Name, secret.Name))
}

// checkKeys takes the result of loading a Profile, and returns what kando would refuse in it.
func checkKeys(loaded *profile.Profile, err error) error {
	if err == nil && loaded.Location.Bucket != "" {
		_, err = objectstore.ParseProfile([]byte(loaded.JSON()))
	}
	return err
}

// CheckProfile checks a Profile's keys. It stands in for a wait, since no controller sets a Profile's status.
func CheckProfile(ctx context.Context, e *env.Env, stored *v1alpha1.Profile) error {
	fetch := func(ctx context.Context, _ string, key client.ObjectKey, into client.Object) error {
		return e.GetReferenced(ctx, v1alpha1.ObjectReference{Namespace: key.Namespace, Name: key.Name}, into)
	}
	return checkKeys(profile.Load(ctx, fetch, client.ObjectKeyFromObject(stored)))
}
