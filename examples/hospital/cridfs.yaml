users:
  "*": ["user:{uid}"]           # everyone holds a token of their own
  61003: [reception, contact]
  61004: [audit, {auth: contact, until: 2020-01-01}]
grants:
  - {from: careteam.csv, user: member, auth: "patient:{patient}", until: ends}
tags:
  contact: {columns: ["*email*", phone], label: contact, mask: "left(value, 3)"}
tables:
  patients.csv:
    public: [patient, name, born, email, phone]
    rules:
      - {label: "patient:{patient}|reception|audit"}
  visits.csv:
    public: [visit, patient, doctor, ward, diagnosis]
    rules:
      - {label: "patient:{patient}|user:{doctor}|audit"}
  staff.csv:
    public: [uid, name, job, work_email]
