use super::Sandbox;

/// Makes `folder/ca.crt`, and `tls.crt` and `tls.key` for 127.0.0.1 and the name `footprint`.
pub fn make(sandbox: &Sandbox, folder: &str) {
    let request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    sandbox.ok(&format!(
        "mkdir -p {folder}; cd {folder}
         {request} -subj /CN=test-ca -addext keyUsage=critical,keyCertSign -keyout ca.key -out ca.crt
         {request} -subj /CN=footprint -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE \
           -addext subjectAltName=IP:127.0.0.1,DNS:footprint -keyout tls.key -out tls.crt"
    ));
}
