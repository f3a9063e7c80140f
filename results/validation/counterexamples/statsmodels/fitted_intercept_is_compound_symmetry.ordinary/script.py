import pandas as pd
import statsmodels.formula.api as smf

file = pd.read_csv('data.csv', dtype=str, keep_default_na=False)
d = pd.DataFrame({'_all': [1] * len(file)})
d['id'] = [c or None for c in file['id']]
d['y'] = [float(c or 'nan') for c in file['y']]
d['arm'] = pd.Categorical([c or None for c in file['arm']]).set_categories(['control', 'treated'])
d['x'] = [float(c or 'nan') for c in file['x']]

model = smf.mixedlm('y ~ 1 + arm + x', d, groups='id')
fit = model.fit(reml=True)
print(fit.summary())
print('loglik', fit.llf, 'converged', fit.converged, 'scale', fit.scale)
print(fit.fe_params, fit.bse_fe, fit.cov_re, fit.vcomp, sep='\n')

# At the maximum: log-likelihood 21.99596081, from 17 rows
#   (Intercept): 8.707157, SE 0.01304207
#   armtreated: -0.01000132, SE 0.01915084
#   x: 0.0133307, SE 0.008159103
#   covariance of (Intercept) in id: 0
#   residual variance: 0.001491847
