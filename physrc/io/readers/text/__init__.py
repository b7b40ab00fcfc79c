"""Tables: delimited text as instruments and spreadsheets write it, LabVIEW .lvm, and workbooks."""
