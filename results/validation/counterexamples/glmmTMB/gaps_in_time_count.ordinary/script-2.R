library(glmmTMB)
options(digits = 10)

file <- read.csv("data-2.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$y <- as.numeric(file[["y"]])
d$t <- as.numeric(file[["t"]])
d$g <- factor(file[["g"]], levels = c("a", "b", "c"))

d$visit. <- factor(d$t, levels = as.numeric(seq(1, 5)))
fit <- glmmTMB(y ~ 1 + ar1(0 + visit. | g), data = d, dispformula = ~ 0, REML = TRUE)
print(summary(fit))
print(logLik(fit))
print(ranef(fit))

# At the maximum: log-likelihood -4.465623603, from 10 rows
#   (Intercept): 0.1381307, SE 0.1173905
#   residual variance: 0.1242563
#   residual correlation: 0.07553377
