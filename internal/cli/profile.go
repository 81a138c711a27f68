package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/profile"
	"belay.dev/belay/internal/storage/objectstore"
)

type profileOptions struct {
	v1alpha1.Profile
	format formatFlag
}

func (a *app) newProfileCommand() *cobra.Command {
	create := &cobra.Command{
		Use: "create", Short: "Store a bucket and its keys as a Profile and a Secret",
		Example: "  belay profile create s3compliant main --bucket backups", Args: cobra.NoArgs, RunE: showHelp,
	}
	for _, store := range []objectStore{s3Store(), gcsStore(), azureStore()} {
		create.AddCommand(a.newCreateProfileCommand(store))
	}
	cmd := &cobra.Command{
		Use: "profile", Short: "Name a place in an object store, for Kanister's Blueprints",
		Example: "  belay profile create s3compliant main --bucket backups\n  belay get profiles", Args: cobra.NoArgs, RunE: showHelp,
	}
	cmd.AddCommand(create)
	return cmd
}

func (a *app) newCreateProfileCommand(store objectStore) *cobra.Command {
	var o profileOptions
	o.Location.Type = store.location
	cmd := &cobra.Command{
		Use: store.names[0] + " [NAME] --bucket BUCKET", Aliases: store.names[1:], Short: store.short,
		Long:    store.short + ". The keys go into a Secret, which stays when the Profile is deleted.",
		Example: store.example,
		Args:    cobra.MaximumNArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			o.Name = append(args, store.names[0]+"-profile-"+rand.String(5))[0]
			if err := cmp.Or(checkName("a Profile", o.Name), refuseEmpty(cmd, "bucket", "endpoint")); err != nil {
				return err
			}
			secret, err := store.secret(a, &o.Profile)
			if err != nil {
				return err
			}
			return a.createProfile(cmd.Context(), &o, secret)
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&o.Location.Bucket, "bucket", "b", "", "the `NAME` of the bucket or container")
	flags.StringVarP(&o.Location.Endpoint, "endpoint", "e", "", "the `URL` of the server (default: the provider's own)")
	flags.StringVarP(&o.Location.Prefix, "prefix", "p", "", "a `FOLDER` in the bucket")
	flags.StringVarP(&o.Location.Region, "region", "r", "", "the bucket's `REGION`")
	flags.BoolVar(&o.SkipSSLVerify, "skip-ssl-verify", false, "accept any certificate from the server")
	for _, key := range store.keys {
		key.bind(cmd)
	}
	o.format.bind(cmd)
	cobra.CheckErr(cmd.MarkFlagRequired("bucket"))
	return cmd
}

func (a *app) createProfile(ctx context.Context, o *profileOptions, secret *corev1.Secret) error {
	stored := &o.Profile
	if err := a.refuseExisting(ctx, stored.Name, &v1alpha1.Profile{}); err != nil {
		return err
	}
	stored.Namespace = a.namespace
	secret.Namespace = a.namespace
	secret.Name = "profile-" + stored.Name
	ref, err := profile.SecretOf(stored)
	if err == nil {
		err = checkKeys(profile.Of(stored, secret))
	}
	if err != nil {
		return err
	}
	if err := a.createSecret(ctx, secret); err != nil {
		return err
	}
	ref.Name = secret.Name
	if err := a.api.Create(ctx, stored); err != nil {
		return errors.Join(err, a.api.Delete(ctx, secret))
	}
	stored.SetGroupVersionKind(kindOf(stored).GroupVersionKind)
	if o.format.structured() {
		return printAs(a, o.format, stored)
	}
	a.printf("profile/%s created, with its keys in secret/%s", stored.Name, secret.Name)
	return nil
}

// checkKeys takes the result of loading a Profile, and returns what kando would refuse in it.
func checkKeys(loaded *profile.Profile, err error) error {
	if err == nil && loaded.Location.Bucket != "" {
		_, err = objectstore.ParseProfile([]byte(loaded.JSON()))
	}
	return err
}

// checkProfile checks a Profile's keys. It stands in for a wait, since no controller sets a Profile's status.
func (a *app) checkProfile(ctx context.Context, named objectName, format formatFlag) error {
	var stored v1alpha1.Profile
	if err := a.get(ctx, named.name, &stored); err != nil {
		return err
	}
	fetch := func(ctx context.Context, _ string, key client.ObjectKey, into client.Object) error {
		return a.getReferenced(ctx, v1alpha1.ObjectReference{Namespace: key.Namespace, Name: key.Name}, into)
	}
	if err := checkKeys(profile.Load(ctx, fetch, client.ObjectKeyFromObject(&stored))); err != nil {
		return err
	}
	if format.structured() {
		return printAs(a, format, &stored)
	}
	a.printf("%s is ready", named)
	return nil
}
