; relucert: the ball of sample 0
; data: "points"
; label: "a"
; network: "network.json"
; The inputs are v0 to v1.
; unsat: the label holds on the whole ball. sat: it fails at the model's inputs.
(set-logic QF_LRA)
(declare-const v0 Real)
(assert (<= (- (/ 99.0 100.0)) v0 (/ 99.0 100.0)))
(declare-const v1 Real)
(assert (<= (- (/ 99.0 100.0)) v1 (/ 99.0 100.0)))
(declare-const v2 Real)
(assert (<= 0.0 v2 0.0))
(declare-const v3 Real)
(assert (<= 0.0 v3 0.0))
(assert (let ((a 0.0) (b (+ v0 (- (/ 99.0 100.0))))) (and (>= v2 a) (>= v2 b) (or (<= v2 a) (<= v2 b)))))
(assert (let ((a 0.0) (b (+ v1 (- (/ 99.0 100.0))))) (and (>= v3 a) (>= v3 b) (or (<= v3 a) (<= v3 b)))))
(assert (or (<= (+ (* (- 50.0) v2) (* (- 50.0) v3) (/ 1.0 2.0)) 0.0) (<= (+ (* 50.0 v2) (* 50.0 v3) (/ 1.0 2.0)) 0.0)))
(check-sat)
