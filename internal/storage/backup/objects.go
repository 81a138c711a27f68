package backup

import (
	"encoding/json"
	"errors"
	"io"
)

const (
	// ObjectsFile is the stream with a namespace's Kubernetes objects, as a List.
	ObjectsFile = "objects.json"
	// NamespacedField is the array of that List with the namespace's own objects.
	NamespacedField = "items"
	// ClusterField is the array with the cluster-scoped objects. kubectl does not read it, so it creates nothing outside the namespace.
	ClusterField = "cluster"
	// LabelOption is the prefix of the options in which the backup of the objects keeps the namespace's labels.
	LabelOption = "label."
)

// EachObject reads an ObjectsFile to its end, and has one object in memory at a time.
func EachObject(saved io.Reader, visit func(text json.RawMessage, clusterScoped bool) error) error {
	decoder := json.NewDecoder(saved)
	if err := expect(decoder, '{'); err != nil {
		return err
	}
	for decoder.More() {
		field, err := decoder.Token()
		switch {
		case err != nil:
		case field == NamespacedField || field == ClusterField:
			err = eachItem(decoder, func(text json.RawMessage) error { return visit(text, field == ClusterField) })
		default:
			err = decoder.Decode(new(json.RawMessage))
		}
		if err != nil {
			return err
		}
	}
	if err := expect(decoder, '}'); err != nil {
		return err
	}
	// A stream is known to be whole only at its end.
	switch _, err := decoder.Token(); {
	case errors.Is(err, io.EOF):
		return nil
	case err != nil:
		return err
	}
	return errors.New("it goes on after the List")
}

func eachItem(decoder *json.Decoder, visit func(json.RawMessage) error) error {
	if err := expect(decoder, '['); err != nil {
		return err
	}
	for decoder.More() {
		var text json.RawMessage
		if err := decoder.Decode(&text); err != nil {
			return err
		}
		if err := visit(text); err != nil {
			return err
		}
	}
	return expect(decoder, ']')
}

func expect(decoder *json.Decoder, wanted json.Delim) error {
	token, err := decoder.Token()
	if err == nil && token != wanted {
		return errors.New("a " + wanted.String() + " is missing")
	}
	return err
}
