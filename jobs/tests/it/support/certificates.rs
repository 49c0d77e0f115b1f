use super::Sandbox;
use super::network::STORE_ADDRESS;

/// Makes `folder/ca.crt`, and `tls.crt` and `tls.key` for 127.0.0.1, the tests' own network's store, and the name `footprint`.
pub fn make(sandbox: &Sandbox, folder: &str) {
    let request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    sandbox.ok(&format!(
        "mkdir -p {folder}; cd {folder}
         {request} -subj /CN=test-ca -addext keyUsage=critical,keyCertSign -keyout ca.key -out ca.crt
         {request} -subj /CN=footprint -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE \
           -addext subjectAltName=IP:127.0.0.1,IP:{STORE_ADDRESS},DNS:footprint -keyout tls.key -out tls.crt"
    ));
}
