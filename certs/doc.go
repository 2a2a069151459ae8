// Package certs owns the webhook's certificates. [Keep] makes a CA and a serving certificate at run time,
// shares them between replicas through a Secret, rotates them, and keeps the webhook's registration trusting
// them. [Follow] serves a certificate that another program issues. Both take a manager and return the callback
// for tls.Config.GetCertificate.
//
// There is no leader. Every replica makes the same decision from the same objects and writes against their
// resourceVersion, so one wins and the others adopt its result.
//
// A CA changes in three steps, so that a served certificate is trusted at every moment: calls would otherwise fail open
// unnoticed. The new CA joins the old one in the registration. After 30 seconds there, replicas switch to a certificate
// that it signed. After 10 more minutes the old CA is dropped. Replicas also repair a deleted or damaged Secret and a
// blanked caBundle, and leave the Secret's other keys alone.
package certs
