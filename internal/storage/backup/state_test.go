package backup

import "testing"

func TestJudge(t *testing.T) {
	for name, c := range map[string]struct {
		evidence Evidence
		want     State
	}{
		"the listing decides":                          {Evidence{Listed: Good}, Good},
		"it beats the run that made the backup":        {Evidence{Listed: Incomplete}, Incomplete},
		"a backup that it lacks is gone":               {Evidence{}, Gone},
		"unless it is older than the backup":           {Evidence{Unseen: true}, Good},
		"or saw the backup before its record":          {Evidence{Listed: Incomplete, Unseen: true}, Good},
		"a copy stays one":                             {Evidence{Listed: Copied, Unseen: true}, Copied},
		"damage makes a good backup suspect":           {Evidence{Listed: Good, Damaged: true}, Suspect},
		"and a copied one":                             {Evidence{Listed: Copied, Damaged: true}, Suspect},
		"and one that has not been listed yet":         {Evidence{Unseen: true, Damaged: true}, Suspect},
		"but brings back none that is gone":            {Evidence{Damaged: true}, Gone},
		"and says nothing of an incomplete backup":     {Evidence{Listed: Incomplete, Damaged: true}, Incomplete},
		"nor of a snapshot that another program wrote": {Evidence{Listed: External, Damaged: true}, External},
	} {
		if got := Judge(c.evidence); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

// The client is nil, so this also shows that no snapshot is read twice.
func TestAnEmptiedMemberMakesItsNamespaceIncomplete(t *testing.T) {
	copied := func(id, group string) Backup {
		return Backup{Run: Run{ID: id, Source: id, Group: group}, State: Copied, Parts: []Part{{Snapshot: id, Copied: true}}}
	}
	listed := Listed{Catalogue: Catalogue{Backups: []Backup{
		copied("emptied", "shop"), copied("tagged", "shop"), {Run: Run{ID: "shop"}, State: Copied, Members: []string{"emptied", "tagged"}}, copied("other", ""),
	}}}
	if err := listed.CheckAllCopies(t.Context(), nil, map[string]bool{"emptied": false, "tagged": true, "other": true, "forgotten": true}); err != nil {
		t.Fatal(err)
	}
	for i, want := range []State{Incomplete, Copied, Incomplete, Copied} {
		if got := listed.Backups[i]; got.State != want || (got.Problem != "") != (want == Incomplete) {
			t.Errorf("%s is %s (%s), want %s", got.ID, got.State, got.Problem, want)
		}
	}
	if len(listed.Intact) != 3 {
		t.Errorf("the results for the next listing are %v", listed.Intact)
	}
}
